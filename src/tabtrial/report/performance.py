"""The report's sections on performance, the same for a test set and for an external cohort."""

import math

import pandas as pd

from tabtrial.data.drift import TOO_FEW
from tabtrial.evaluation.assessment import CONSTANT, LINEAR, Assessment
from tabtrial.evaluation.intervals import CROSS_VALIDATED_VARIANCE, Gain
from tabtrial.metrics import for_verdicts
from tabtrial.metrics.base import Metric
from tabtrial.notation import number, probability
from tabtrial.report import figures
from tabtrial.report.by_task import report_for
from tabtrial.report.cautions import size_caution
from tabtrial.report.document import Block, Bullets, Figure, Grid, Text
from tabtrial.report.svg import Row

GAIN_HEADINGS = {CONSTANT: "Gain over constant", LINEAR: "Gain over linear"}


def summary_blocks(found: Assessment, cautions: list[str]) -> list[Block]:
    """A first screen: the scores in words, what to be careful of, and the headline table."""
    words = map(Text, plain_words(found))
    return [
        *words,
        Bullets(cautions, is_caution=True),
        _headline_table(found),
        *_benefit_table(found),
        *_baseline_table(found),
    ]


def plain_words(found: Assessment) -> list[str]:
    """How good the model is, and how sure that is."""
    wording = report_for(found.task)
    how_sure = _against_simple_models(found)
    if found.scores:
        how_sure = f"Brackets hold 95% intervals. {how_sure}"
    if found.outcomes.is_weighted:
        how_sure = f"Rows are weighted, so the scores are the population's. {how_sure}"
    return [
        wording.how_good(found),
        *wording.alarms(found),
        how_sure,
        *_benefit_in_words(found),
        *_against_baseline(found),
    ]


def _against_simple_models(found: Assessment) -> str:
    metric = for_verdicts(found.metric)
    title = report_for(found.task).title(metric)
    gains = {f"a {found.baseline_name(key)}": gains[metric.name] for key, gains in found.gains.items()}
    if math.isnan(found.estimates[metric.name].value):
        return f"These rows do not define its {title}, so it cannot be compared with {' or '.join(gains)}."
    if not found.can_tell_models_apart:
        return f"The rows are too few or too alike to tell whether it is better than {' or '.join(gains)}."
    return f"On {title} it is {', and '.join(_verdict(gain, name, True) for name, gain in gains.items())}."


def _benefit_in_words(found: Assessment) -> list[str]:
    """At the chosen threshold; for a time to an event, by the last horizon that the rows can judge."""
    if not found.net_benefits:
        return []
    benefit = found.net_benefits[-1]
    when = f" by {benefit.horizon}" if benefit.horizon else ""
    verdict = "It is not shown to be better than both."
    if benefit.model.high < 0 or benefit.gain_over_all.high < 0:
        verdict = "At this threshold it is better not to use the model."
    elif found.can_tell_models_apart and benefit.model.low > 0 and benefit.gain_over_all.low > 0:
        verdict = "It is clearly better than both."
    return [
        f"Acting from a risk of {probability(benefit.threshold)}{when} has a net benefit of {benefit.model}, against "
        f"{number(benefit.treat_all.value)} for acting on everybody and 0 for acting on nobody. {verdict}"
    ]


def _benefit_table(found: Assessment) -> list[Block]:
    if not found.net_benefits:
        return []
    lines = [[each.horizon, each.model, each.treat_all, 0, each.gain_over_all] for each in found.net_benefits]
    headings = ["Horizon", "This model", "Act on everybody", "Act on nobody", "Gain over everybody"]
    threshold = found.net_benefits[0].threshold
    caption = (
        f"Net benefit at a threshold of {probability(threshold)}: the events acted on for each member of the "
        f"population, less {number(threshold / (1 - threshold))} for each false alarm."
    )
    return [Grid("net_benefit", pd.DataFrame(lines, columns=headings).dropna(axis="columns"), caption)]


def _against_baseline(found: Assessment) -> list[str]:
    """By the run's own metric, and by any that needs only the score's ranking."""
    comparison = found.against_baseline
    if comparison is None:
        return []
    sentences = []
    for metric in found.headline:
        if metric.compares_pairs or metric == for_verdicts(found.metric):
            gain = comparison.gains[metric.name]
            verdict = _verdict(gain, repr(comparison.column), found.can_tell_models_apart)
            title = report_for(found.task).title(metric)
            if math.isnan(gain.estimate.value):
                sentences.append(f"These rows do not define its gain in {title} over {comparison.column!r}.")
                continue
            pair = (comparison.ours[metric.name].value, comparison.theirs[metric.name].value)
            scores = " against ".join(number(each, keeps_zeros=True) for each in pair)
            sentences.append(f"On {title} it is {verdict}: {scores}, a gain of {gain.estimate}.")
    if comparison.n_rows < len(found.outcomes):
        sentences.append(f"That is on the {comparison.n_rows:,} rows that have this score.")
    return [" ".join(sentences)]


def _baseline_table(found: Assessment) -> list[Block]:
    comparison = found.against_baseline
    if comparison is None:
        return []
    lines = []
    for metric in found.headline:
        scores = [comparison.ours[metric.name], comparison.theirs[metric.name], comparison.gains[metric.name].estimate]
        lines.append([report_for(found.task).title(metric), *scores])
    how = "It is used as it was given."
    if comparison.is_rescaled:
        how = "It was put on the outcome's scale by a fit to these very rows, which can only favour it."
    caption = f"Against the existing score {comparison.column}, on the {comparison.n_rows:,} rows that have it. {how}"
    return [Grid("baseline", pd.DataFrame(lines, columns=["Metric", "This model", "Existing score", "Gain"]), caption)]


def _verdict(gain: Gain, baseline: str, can_tell: bool) -> str:
    """Better exactly where the promotion gate would say so; clearly, if the 95% interval agrees."""
    if can_tell and gain.is_beyond_chance:
        if gain.estimate.low > 0:
            return f"clearly better than {baseline}"
        return f"probably better than {baseline} (beyond chance at a one-sided 90%, but not at 95%)"
    if can_tell and gain.estimate.low == gain.estimate.high == 0:
        return f"no different from {baseline}"
    if gain.estimate.high < 0 and not gain.is_beyond_chance:
        return f"clearly worse than {baseline}"
    return f"not shown to be better than {baseline}"


def folds_note(found: Assessment) -> str:
    """What nested folds change about the scores, to follow a sentence on the intervals; or nothing."""
    if found.scorer.folds is None:
        return ""
    note = f" Their variance was multiplied by {CROSS_VALIDATED_VARIANCE:g}, since the outer folds share training rows."
    if ranks := [metric.title for metric in found.metrics if metric.compares_pairs]:
        note += f" Each fold's own {' and '.join(ranks)} was averaged."
    return note


def _scores_table(found: Assessment, metrics: list[Metric], with_gains: bool) -> pd.DataFrame:
    table = pd.DataFrame({"Metric": [report_for(found.task).title(metric) for metric in metrics]})
    table["This model"] = [found.estimates[metric.name] for metric in metrics]
    for baseline, scores in found.baselines.items():
        name = found.baseline_name(baseline)
        table[name[0].upper() + name[1:]] = [scores.get(metric.name) for metric in metrics]
        if with_gains:
            table[GAIN_HEADINGS.get(name, f"Gain over {name.rpartition(' ')[0]}")] = [
                found.gains[baseline][metric.name].estimate for metric in metrics
            ]
    return table


def _headline_table(found: Assessment) -> Grid:
    caption = f"Scores on {len(found.outcomes):,} rows. Gains are paired; above zero favours this model."
    return Grid("headline", _scores_table(found, found.headline, with_gains=True), caption)


def performance_blocks(found: Assessment) -> list[Block]:
    """Every metric, then the task's own tables and figures."""
    wording = report_for(found.task)
    caption = f"95% intervals from {found.n_samples:,} bootstrap resamples of {found.resampled}.{wording.metrics_note}"
    caption += folds_note(found)
    if found.outcomes.is_weighted and "average_precision" in found.estimates:
        caption += " Where few controls stand for many, average precision tends to be too high: go by its interval."
    table = Grid("metrics", _scores_table(found, found.metrics, with_gains=False), caption)
    return [*map(Text, size_caution(found)), table, *wording.performance(found)]


def subgroup_blocks(found: Assessment) -> list[Block]:
    """The headline metrics for each subgroup, and a figure of the first."""
    if not found.subgroups:
        return []
    names = [metric.name for metric in found.headline]
    titles = [report_for(found.task).title(metric) for metric in found.headline]
    lines = []
    drawn = {}
    for subgroup in found.subgroups:
        scores = [subgroup.estimates.get(name, TOO_FEW) for name in names]
        lines.append([subgroup.column, subgroup.level, subgroup.n_rows, *scores])
        drawn[Row(subgroup.level, subgroup.column)] = subgroup.estimates.get(names[0], figures.NO_SCORE)
    caption = "Wide, overlapping intervals are no evidence that the model is equally good in every subgroup."
    blocks: list[Block] = [
        Grid("subgroups", pd.DataFrame(lines, columns=["Column", "Level", "Rows", *titles]), caption)
    ]
    if any(subgroup.estimates for subgroup in found.subgroups):
        figure = figures.intervals({"": drawn}, "Subgroups", titles[0], found.estimates[names[0]].value)
        blocks.append(Figure("subgroups_plot", figure))
    return blocks
