"""What is said about a run in words: in the terminal, the report, the methods paragraph and the model card."""

from collections.abc import Iterable

from tabtrial.data.findings import counted
from tabtrial.notation import number
from tabtrial.report.by_task import report_for
from tabtrial.report.cautions import performance_cautions
from tabtrial.report.performance import folds_note, plain_words
from tabtrial.report.readability import described
from tabtrial.search.fixed_trials import BASELINE_STUDY
from tabtrial.tracking.environment import library_versions
from tabtrial.tracking.markdown import bullets, escaped
from tabtrial.training.testing import TestedModel

# Further findings are listed in the report only.
MOST_CAUTIONS = 6
MOST_NAMED_INPUTS = 30
MOST_CITED_LIBRARIES = 4


def what_won(run: TestedModel) -> str:
    """The winner, and where its scores come from."""
    winner = run.model.winner
    families = _families(run, winner.families)
    if winner.record.weights and len(winner.weights) > 1:
        kind = f"an ensemble of {counted(len(winner.weights), 'model')} ({families})"
    elif readable := run.model.predictor.readable:
        kind = described(readable)
    else:
        kind = f"a single {families} model"
    rows = counted(len(run.setup.split.train), "row")
    if winner.record.study == BASELINE_STUDY:
        return f"No trial on {rows} finished, so the model is a {run.assessment.task.plain_name}. {_how_tested(run)}"
    if winner.n_trials == 1:
        return f"The only trial, on {rows}, was {winner.record.name}: {kind}. {_how_tested(run)}"
    return f"Of {winner.n_trials:,} trials on {rows}, the best was {winner.record.name}: {kind}. {_how_tested(run)}"


def _families(run: TestedModel, names: Iterable[str]) -> str:
    titles = report_for(run.assessment.task).family_titles
    return ", ".join(titles.get(name, name) for name in names)


def _how_tested(run: TestedModel) -> str:
    design = run.setup.design
    n_learned = len(run.setup.split.learned)
    because = f", because {design.reason}" if design.reason else ""
    if design.evaluation == "nested":
        return (
            f"The registered model learned from all {n_learned:,} rows. Its scores are nested: they come from "
            f"repeating the whole search in {len(run.setup.outer_folds)} outer folds{because}."
        )
    tested = f"tested once, on {len(run.assessment.outcomes):,} rows that played no part in choosing it"
    if design.is_refitted:
        return (
            f"It was {tested}; they were held out{because}. It was then refitted on all {n_learned:,} rows, and that "
            "model is registered."
        )
    return f"It was then {tested}. The very model that was tested is registered."


def cautions(run: TestedModel) -> list[str]:
    """The findings that matter, those that block promotion first; then what the test itself shows to be amiss."""
    serious = [finding for finding in run.findings if finding.severity != "note"]
    serious.sort(key=lambda finding: finding.severity == "warning")
    found = [finding.message for finding in serious[:MOST_CAUTIONS]]
    if len(serious) > MOST_CAUTIONS:
        found.append(f"The report lists {counted(len(serious) - MOST_CAUTIONS, 'more finding')} under Data.")
    config = run.setup.config
    could_nest = run.setup.design.evaluation == "held_out" and not config.time
    advice = " Pass --nested 5 to test on every row." if could_nest else ""
    return found + performance_cautions(run.assessment, advice)


def verdict_sentence(version: int, is_promoted: bool, reason: str) -> str:
    """The gate's decision."""
    return f"Version {version} {'is the champion' if is_promoted else 'was not promoted'}: {reason}."


def decision_rule(run: TestedModel) -> str | None:
    """How the served model decides, if its task has decisions."""
    wording = report_for(run.assessment.task)
    return wording.decision_rule(run.model.predictor, run.assessment.metric, run.setup.config.min_sensitivity)


def split(run: TestedModel) -> str:
    """How the test rows were kept apart."""
    config = run.setup.config
    design = run.setup.design
    if design.evaluation == "nested":
        text = (
            f"Performance was estimated by nested cross-validation: the whole search was repeated, with the same "
            f"budget, in {len(run.setup.outer_folds)} outer folds, and the final model came from a search on all rows"
        )
    elif design.evaluation == "test_file":
        text = "A separate table was used as the test set"
    else:
        text = (
            f"Before any modelling, {len(run.assessment.outcomes):,} rows were set aside {_how(run)}, as the test set"
        )
    if design.is_refitted:
        text += ", and after the test the selected model was refitted on all rows"
    if config.group:
        return f"{text}; rows of one {config.group} stayed on one side of every split made."
    return f"{text}."


def _how(run: TestedModel) -> str:
    if run.setup.config.time:
        return f"as the latest by {run.setup.config.time}"
    return "at random, stratified by outcome" if run.setup.split.is_stratified else "at random"


def modelling(run: TestedModel) -> str:
    """What was searched, and what was selected."""
    config = run.setup.config
    prepared = run.setup.prepared
    plan = prepared.plan
    winner = run.model.winner
    searched = [family.name for family in plan.families if winner.studies[family.name]]
    families = _families(run, searched)
    dealt = "stratified" if plan.has_stratified_folds else "random"
    folds = "forward-chaining" if config.time else dealt
    used = f"the same {len(prepared.dataset.folds)}"
    design = run.setup.design
    if design.most_validated_rows and design.n_inner_folds != len(prepared.dataset.folds):
        used = f"{len(prepared.dataset.folds)} of {design.n_inner_folds}"
    sentences = [
        f"Models ({families or 'a linear model alone'}) were tuned for {plan.metric.name} with Optuna, from fixed "
        f"starting points and then by TPE with pruning, in {counted(winner.n_trials, 'trial')} on "
        f"{used} {folds} folds (seed {config.seed}).",
        "Imputation, scaling and encoding were fitted within each training fold.",
    ]
    titles = report_for(run.assessment.task).family_titles
    sentences += [f"Trials of {titles[name]} are named {name}." for name in searched if name in titles]
    if plan.left_out:
        sentences.append(
            f"Families that cannot be constrained to be monotone ({', '.join(plan.left_out)}) were left out."
        )
    if design.most_validated_rows and run.setup.whole:
        n_models = len(run.setup.whole.dataset.folds)
        sentences.append(f"To keep to the time limit, each member was refitted on {n_models} folds of all the rows.")
    if config.weights:
        sentences.append(f"Every fit, calibration and score was weighted by the sampling weights in {config.weights}.")
    if plan.rebalancing:
        methods = ", ".join(plan.rebalancing)
        sentences.append(f"Class rebalancing ({methods}) was searched, and applied to training folds only.")
    if plan.methods:
        methods = ", ".join(method.name for method in plan.methods)
        sentences.append(f"Ensembles ({methods}) were fitted on out-of-fold predictions.")
    if config.max_columns:
        sentences.append(f"At most {counted(config.max_columns, 'column')} could be used, chosen within each fold.")
    if readable := run.model.predictor.readable:
        sentences.append(
            f"The selected configuration, {winner.record.name}, was fitted once to all the training rows, with its "
            f"columns and terms chosen anew, by penalised likelihood. It gave {described(readable)}."
        )
        return " ".join(sentences)
    if len(winner.weights) == 1:
        return " ".join([*sentences, f"The selected model was {winner.record.name}, the mean of its fold models."])
    weights = ", ".join(f"{name} {number(weight, 2)}" for name, weight in winner.weights.items())
    sentences.append(
        f"The selected model was {winner.record.name} ({weights}); each member is the mean of its fold models."
    )
    return " ".join(sentences)


def output(run: TestedModel) -> str:
    """What the model's outputs mean."""
    wording = report_for(run.assessment.task)
    calibration = "The model was not recalibrated." if run.model.predictor.readable else wording.calibration
    return " ".join(
        filter(None, [wording.output(run.model.predictor), calibration, decision_rule(run), directions(run)])
    )


def directions(run: TestedModel) -> str | None:
    """What --monotone made the served model promise."""
    by_column = run.model.predictor.schema.directions
    if not by_column:
        return None
    promises = [f"never {'falls' if sign > 0 else 'rises'} as {name} rises" for name, sign in by_column.items()]
    return (
        f"The model is constrained: with all other columns unchanged, {report_for(run.assessment.task).directed} "
        f"{', and '.join(promises)}. These directions were imposed, not learned, and say nothing of a missing value."
    )


def uncertainty(run: TestedModel) -> str:
    """Where the intervals come from."""
    found = run.assessment
    note = report_for(found.task).intervals_note
    text = f"95% intervals came from {found.n_samples:,} bootstrap resamples of {found.resampled}{note}."
    return f"{text}{folds_note(found)}"


def methods_paragraph(run: TestedModel) -> str:
    """A paragraph for a paper, written from what ran."""
    table = run.setup.table
    data = (
        f"A {table.target.task} model of {report_for(table.outcomes.task).outcome} was developed from "
        f"{len(table.outcomes):,} rows and {counted(len(table.features), 'predictor')}."
    )
    cited = list(library_versions().items())[:MOST_CITED_LIBRARIES]
    software = ", ".join(f"{name} {version}" for name, version in cited)
    return " ".join([data, split(run), modelling(run), output(run), uncertainty(run), f"Software: {software}."])


def model_card(run: TestedModel) -> str:
    """Markdown, in which the user's words are escaped."""
    table = run.setup.table
    found = run.assessment
    needed = run.model.predictor.schema.names
    inputs = ", ".join(needed[:MOST_NAMED_INPUTS])
    if len(needed) > MOST_NAMED_INPUTS:
        inputs += " and more"
    paragraphs = [
        f"Predicts {report_for(found.task).outcome} ({table.target.task}) from {inputs}.",
        what_won(run),
        *plain_words(found),
        output(run),
    ]
    scores = [f"{report_for(found.task).title(metric)}: {found.estimates[metric.name]}" for metric in found.headline]
    limits = [*cautions(run), "It has not been validated on other populations."]
    return "\n\n".join([*map(escaped, paragraphs), "**Test scores**", _bullets(scores), "**Limits**", _bullets(limits)])


def _bullets(lines: list[str]) -> str:
    return bullets(map(escaped, lines))
