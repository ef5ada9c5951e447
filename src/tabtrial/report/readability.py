"""The report's sections on readable models: the one that is served, or the best that could be."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import RunConfig
from tabtrial.data.findings import counted
from tabtrial.data.sources import Source
from tabtrial.logged_options import as_record
from tabtrial.metrics import for_verdicts
from tabtrial.options import flag
from tabtrial.predictor.additive import Additive
from tabtrial.predictor.errors import listed
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS
from tabtrial.readable.problem import why_unreadable
from tabtrial.readable.sample_size import fewest_rows
from tabtrial.report.by_task import report_for
from tabtrial.report.document import Block, Figure, Grid, Text, shown
from tabtrial.report.figures import BAND_OPACITY
from tabtrial.report.model_curves import curve_blocks
from tabtrial.report.printed_model import decision_blocks, example_blocks, interval_blocks, model_blocks
from tabtrial.report.svg import COLOURS, GREY, Chart, span_of
from tabtrial.tasks.curves import equal_bins
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.readability import Stability
from tabtrial.training.testing import TestedModel

FORMS = {"equation": "an equation", "points": "a score of points", "curves": "a sum of curves"}
# The options that a readable model cannot take, or that belong to one run alone.
NOT_REPEATED = frozenset(
    {"models", "ensembles", "ensemble_trials", "resampling", "params", "winner", "name", "resume", "data_dir", "quiet"}
)
N_STABILITY_BINS = 20
MOST_NAMED_COLUMNS = 10
# Of a model that is not the registered one, only the strongest curves are drawn.
MOST_SHOWN_CURVES = 6


def described(model: Additive) -> str:
    """The model in a few words."""
    return f"{FORMS[model.form]} in {counted(len(model.effects), 'column')}"


def served_blocks(run: TestedModel) -> list[Block]:
    """The model that is served, in full, if it is readable."""
    predictor = run.model.predictor
    model = predictor.readable
    if not model or not run.stability:
        return []
    blocks = model_blocks(model, predictor.schema, predictor.target, run.stability.selected)
    return [
        *blocks,
        *decision_blocks(predictor),
        *interval_blocks(predictor.interval),
        *curve_blocks(model, predictor.target),
        *example_blocks(predictor),
        *_left_out(run, model, run.stability),
        Text(sample_size(run, model)),
        *_stability_blocks(run, run.stability),
        Text("`tabtrial export` writes this model as one SQL query, or as a spreadsheet that computes it."),
    ]


def _left_out(run: TestedModel, model: Additive, stability: Stability) -> list[Block]:
    columns = (run.setup.whole or run.setup.prepared).schema.columns
    blocks: list[Block] = []
    if barred := [f"{column.name} ({reason})" for column in columns if (reason := why_unreadable(column))]:
        blocks.append(Text(f"A readable model cannot use {listed(barred, MOST_NAMED_COLUMNS)}."))
    rivals = [(name, share) for name, share in stability.selected.items() if share and name not in model.columns]
    rivals.sort(key=lambda pair: -pair[1])
    if rivals:
        lines = [[name, f"{share:.0%}"] for name, share in rivals[:MOST_NAMED_COLUMNS]]
        caption = "The columns outside the model that resamples chose most often."
        blocks.append(Grid("rival_columns", pd.DataFrame(lines, columns=["Column", "Chosen in resamples"]), caption))
    return blocks


def sample_size(run: TestedModel, model: Additive) -> str:
    """Riley's minimum, for the model's own parameters and for all that it was chosen from."""
    found = run.assessment
    n_own = max(sum(effect.n_parameters for effect in model.effects), 1)
    columns = [column for column in run.setup.prepared.schema.columns if not why_unreadable(column)]
    sizes = {column.name: max(column.n_codes - 1, 1) for column in columns}
    n_candidates = sum((sizes | {effect.column: effect.n_parameters for effect in model.effects}).values())
    needed = fewest_rows(n_own, found.outcomes, found.scorer.outputs)
    if needed is None:
        return "Riley's minimum sample size cannot be given: the model explains too little of some outcome."
    text = (
        f"Riley's minimum sample size for a model of {counted(n_own, 'parameter')} that predicts this well is "
        f"{needed:,}. {sample_size_verdict((run.setup.whole or run.setup.prepared).dataset.outcomes, needed)}"
    )
    if n_candidates > n_own:
        with_all = fewest_rows(n_candidates, found.outcomes, found.scorer.outputs)
        text += (
            f" Counting the columns that it was chosen from, as Riley advises, there are {n_candidates:,} parameters "
            f"and the minimum is {with_all:,}."
        )
    return text


def sample_size_verdict(learned: Outcomes, needed: int) -> str:
    """Whether the rows reach a minimum, which counts independent rows that were drawn plainly from the population."""
    if learned.is_weighted:
        return f"That counts a plain sample of the population, so it cannot judge these {len(learned):,} weighted rows."
    n_rows = len(learned)
    n_units = len(np.unique(learned.units))
    if n_units == n_rows:
        return f"It learned from {n_rows:,} rows, which is {'enough' if n_rows >= needed else 'too few'}."
    rows = f"It learned from {n_rows:,} rows in {n_units:,} groups"
    if n_units >= needed:
        return f"{rows}, which is enough."
    if n_rows < needed:
        return f"{rows}, which is too few."
    return f"{rows}. That is enough only if a group's rows are little more alike than any others."


def _stability_blocks(run: TestedModel, stability: Stability) -> list[Block]:
    what = report_for(run.assessment.task).explained
    moves = np.abs(stability.resampled - stability.served)
    text = (
        f"The columns were chosen and the model was fitted again, with the same settings, on {stability.n_resamples} "
        f"bootstrap resamples. For one subject, {what} then moves by {shown(float(moves.mean()))} on average, and by "
        f"less than {shown(float(np.quantile(moves, 0.95)))} in 95% of cases."
    )
    if stability.n_rows < len(run.setup.split.learned):
        text += f" To save time each resample had about {stability.n_rows:,} rows, so this overstates the movement."
    bins = equal_bins(stability.served, stability.subjects, N_STABILITY_BINS, FEWEST_SUMMARISED_SUBJECTS)
    if len(bins) < 2:
        return [Text(text)]
    # Each subject's own range, averaged over a bin.
    lows, highs = np.quantile(stability.resampled, [0.025, 0.975], axis=0)
    xs, lows, highs = ([float(line[rows].mean()) for rows in bins] for line in (stability.served, lows, highs))
    y = span_of([*xs, *lows, *highs])
    chart = Chart("Stability of predictions", span_of(xs), "The served model's prediction", y, "Resamples' predictions")
    chart.band(xs, lows, highs, COLOURS[0], BAND_OPACITY)
    chart.key("95% of resamples", COLOURS[0], opacity=BAND_OPACITY)
    chart.line(xs, xs, GREY, "No change", "dashed")
    return [Text(text), Figure("stability", chart.svg(), "Where 95% of one subject's resampled predictions lie.")]


def tripod_items(run: TestedModel) -> dict[str, str]:
    """The TRIPOD+AI topics that read otherwise for a readable model, or for one that needs only some columns."""
    predictor = run.model.predictor
    items = {}
    if predictor.schema.names != run.setup.prepared.schema.names:
        items["Predictors"] = (
            f"Of {len(run.setup.table.features):,} candidates, listed under Data, the model needs "
            f"{', '.join(predictor.schema.names)}. For the authors: how and when they were measured."
        )
    if model := predictor.readable:
        items["Sample size"] = sample_size(run, model)
        items["Missing data"] = (
            "No row was left out for lacking a predictor. Each column has a term for a missing value: that of a "
            "typical value, adjusted where enough subjects lacked it."
        )
        items["Model specification"] = (
            f"The model is {described(model)}. Its formula, every coefficient, the handling of missing values and a "
            "worked example are under The model. It is served exactly as printed."
        )
    return items


def command(run: TestedModel, form: str, is_published: bool = False) -> str:
    """The command that registers a readable model of this run's table, under a name of its own."""
    defaults = as_record(RunConfig())
    words = ["tabtrial", "run", _data_argument(run.setup.table.declared.source, is_published)]
    for name, value in as_record(run.setup.config).items():
        if name in NOT_REPEATED or value == defaults.get(name):
            continue
        if value is True:
            words.append(flag(name))
        elif value == "given":
            # The record keeps no address or path.
            words += [flag(name), RunConfig.declared()[name].metavar or ""]
        elif isinstance(value, dict):
            words += [f"{flag(name)}={key}={_joined(entry, '|')}" for key, entry in value.items()]
        elif (text := _joined(value, ",")).startswith("-"):
            words.append(f"{flag(name)}={text}")
        else:
            words += [flag(name), text]
    return shlex.join([*words, "--readable", form, "--name", f"{run.setup.name[:90]}-{form}"])


def _data_argument(source: Source, is_published: bool) -> str:
    # A database's address is known only without its credentials.
    if source.kind in ("query", "frame"):
        return "DATA"
    path = Path(source.place["uri"])
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    # A page that others read does not name the user's folders.
    if is_published:
        return path.name
    return source.place["uri"]


def _joined(value: object, separator: str) -> str:
    return separator.join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def alternative_sentences(run: TestedModel, is_published: bool = False) -> list[str]:
    """What the best readable model would cost, and how to get it. Nothing if none was tried."""
    if not run.comparison:
        return []
    best = run.comparison.alternatives[0]
    metric = for_verdicts(run.assessment.metric)
    gain = run.comparison.gains[metric.name].estimate
    verdict = "The winner is not shown to be better"
    if gain.low > 0:
        verdict = "The winner is clearly better"
    elif gain.high < 0:
        verdict = "The winner is clearly worse"
    handicap = ""
    if best.most_rows:
        handicap = f"To save time it learned from only {best.most_rows:,} rows, so one of all the rows may do better. "
    words = ""
    if any(word not in run.setup.config.missing for word in as_record(run.setup.config).get("missing", [])):
        words = ", with your own --missing words in place of (text)"
    return [
        f"The best readable model, {described(best.model)}, scores {shown(best.scorer.value(metric))} on "
        f"{report_for(run.assessment.task).title(metric)} against the winner's "
        f"{shown(run.assessment.scores[metric.name])}. {verdict}: its paired gain is {gain}. "
        f"{handicap}To register such a model{words}: {command(run, best.model.form, is_published)}"
    ]


def as_result(run: TestedModel) -> dict[str, Any] | None:
    """The best readable model beside the winner, as plain values."""
    if not run.comparison:
        return None
    best = run.comparison.alternatives[0]
    gains = {name: gain.estimate for name, gain in run.comparison.gains.items() if np.isfinite(gain.estimate.low)}
    return {
        "form": best.model.form,
        "columns": best.model.columns,
        "scores": best.scorer.values(run.assessment.headline),
        "gain": {name: gain.value for name, gain in gains.items()},
        "intervals": {name: [gain.low, gain.high] for name, gain in gains.items()},
        "command": command(run, best.model.form),
        "summary": " ".join(alternative_sentences(run)),
    }


def alternative_blocks(run: TestedModel) -> list[Block]:
    """The readable models' scores beside the winner's, and the best of them in full."""
    found = run.assessment
    if run.model.predictor.readable:
        return []
    if not run.comparison:
        reason = "the time limit was too short, no column could be printed, or none could be fitted and scored"
        return [Text(f"None was compared: {reason}. To register one: {command(run, 'equation')}")]
    alternatives = run.comparison.alternatives
    best = alternatives[0]
    table = pd.DataFrame({"Metric": [report_for(found.task).title(metric) for metric in found.headline]})
    table["Winner"] = [found.scores.get(metric.name) for metric in found.headline]
    for each in alternatives:
        scores = each.scorer.values(found.headline)
        table[each.model.form.capitalize()] = [scores.get(metric.name) for metric in found.headline]
    gains = {name: gain.estimate for name, gain in run.comparison.gains.items()}
    table[f"Gain over {best.model.form}"] = pd.Series([gains.get(each.name) for each in found.headline], dtype=object)
    caption = (
        "On the same rows, none of which they saw. The readable forms are at their defaults; --readable tunes one."
    )
    if best.most_rows:
        caption += f" To save time they learned from {best.most_rows:,} rows."
    blocks: list[Block] = [Grid("readable", table, caption)]
    blocks.append(
        Text(f"This is {described(best.model)}. It is shown for comparison, and is not the registered model.")
    )
    if best.model.form == "curves":
        # Its table would be longer than the rest of the report.
        return [*blocks, *curve_blocks(best.model, found.task.target, MOST_SHOWN_CURVES)]
    return [*blocks, *model_blocks(best.model, best.schema, found.task.target, None, "readable_model")]
