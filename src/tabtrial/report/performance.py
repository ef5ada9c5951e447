"""The report's sections on performance, the same for a test set and for an external cohort."""

import numpy as np
import pandas as pd

from tabtrial.data.findings import counted
from tabtrial.evaluation import curves
from tabtrial.evaluation.assessment import Assessment, headline_metrics
from tabtrial.evaluation.calibration import INTERVAL_COVERAGE
from tabtrial.evaluation.intervals import BY_CLASS, Estimate, Gain
from tabtrial.evaluation.metrics import judged_by, metric_names
from tabtrial.evaluation.proportions import Z_95
from tabtrial.predictor.model import Target
from tabtrial.report import figures
from tabtrial.report.document import Block, Bullets, Figure, Grid, Text

MOST_CONFUSED_CLASSES = 30
_TITLES = {"roc_auc": "ROC AUC", "brier": "Brier score", "f1": "F1", "mcc": "MCC", "r2": "R²"}
_TITLES |= {name: name.upper() for name in ("rmse", "mse", "mae")}


def metric_title(name: str, target: Target) -> str:
    if name == "recall" and target.task == "binary":
        return "Sensitivity (recall)"
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def plain_words(found: Assessment) -> list[str]:
    """How good the model is, and how sure that is."""
    target, scores = found.target, found.estimates
    if target.task == "binary":
        label = target.classes[target.positive]
        good = (
            f"It finds {scores['recall']:.0%} of the rows whose {target.name} is {label!r}, and rightly clears "
            f"{scores['specificity']:.0%} of the others. Its ROC AUC is {scores['roc_auc']:.3f}, where 0.5 is chance."
        )
    elif target.classes:
        good = (
            f"It names the right class for {scores['accuracy']:.0%} of the rows, or {scores['balanced_accuracy']:.0%} "
            f"if every class counts equally. Its ROC AUC is {scores['roc_auc']:.3f}, where 0.5 is chance."
        )
    else:
        good = (
            f"Its predictions of {target.name} miss by {scores['mae']} on average, "
            f"and explain {scores['r2']:.0%} of the "
            f"variance. Its {INTERVAL_COVERAGE:.0%} prediction intervals held {found.coverage:.0%} of the true values."
        )
    metric = judged_by(found.metric)
    verdicts = [_verdict(gains[metric], name, found.can_tell_models_apart) for name, gains in found.gains.items()]
    sure = f"Brackets hold 95% intervals. On {metric_title(metric, target)} it is {', and '.join(verdicts)}."
    return [good, sure]


def _verdict(gain: Gain, baseline: str, can_tell: bool) -> str:
    """Better exactly where the promotion gate would say so; clearly, if the 95% interval agrees."""
    if can_tell and gain.is_beyond_chance:
        if gain.estimate.low > 0:
            return f"clearly better than a {baseline}"
        return f"probably better than a {baseline} (beyond chance at a one-sided 90%, but not at 95%)"
    if gain.estimate.high < 0 and not gain.is_beyond_chance:
        return f"clearly worse than a {baseline}"
    return f"not shown to be better than a {baseline}"


def size_caution(found: Assessment) -> list[str]:
    if not found.is_too_small:
        return []
    what = f"{found.n_events} rows" + (" of the rarest class" if found.target.classes else "")
    what = counted(found.n_units, "group") if found.n_units < found.n_events else what
    return [f"The test data is too small to tell a good model from a fair one: it holds only {what}."]


def headline_table(found: Assessment) -> Grid:
    names = headline_metrics(found.target, found.metric)
    columns = {
        "Metric": [metric_title(name, found.target) for name in names],
        "This model": [found.estimates[n] for n in names],
    }
    for baseline, scores in found.baselines.items():
        columns[baseline.capitalize()] = [scores.get(name) for name in names]
        columns[f"Gain over {baseline.split()[-2]}"] = [found.gains[baseline][name].estimate for name in names]
    caption = f"Scores on {len(found.scorer.y):,} rows. Gains are paired; above zero favours this model."
    return Grid("headline", pd.DataFrame(columns), caption)


def performance_blocks(found: Assessment) -> list[Block]:
    target, names = found.target, metric_names(found.target)
    scores = {
        "Metric": [metric_title(name, target) for name in names],
        "This model": [found.estimates[n] for n in names],
    }
    scores |= {name.capitalize(): [values.get(metric) for metric in names] for name, values in found.baselines.items()}
    scored = " Shares of rows have Wilson's intervals." * bool(target.classes)
    averaged = " Class-wise metrics are unweighted means over the classes." * (target.task == "multiclass")
    caption = f"95% intervals from {found.n_samples:,} bootstrap resamples of {found.resampled}.{scored}{averaged}"
    blocks: list[Block] = [*map(Text, size_caution(found)), Grid("metrics", pd.DataFrame(scores), caption)]
    return blocks + (_class_tables(found) + _class_figures(found) if target.classes else _regression_blocks(found))


def _class_tables(found: Assessment) -> list[Block]:
    target, scorer = found.target, found.scorer
    labels = [str(label) for label in target.classes]
    by_class = {"Class": labels, "Rows": np.bincount(scorer.y, minlength=target.size)}
    by_class |= {
        name.capitalize(): [found.estimates[f"{name}/{code}"] for code in range(target.size)] for name in BY_CLASS
    }
    blocks: list[Block] = [Grid("classes", pd.DataFrame(by_class), "Each class against the rest.")]
    if target.size <= MOST_CONFUSED_CLASSES:
        counts = np.bincount(scorer.y * target.size + scorer.decisions, minlength=target.size**2).reshape(
            target.size, -1
        )
        confusion = pd.DataFrame(counts, columns=[f"Predicted {label}" for label in labels])
        confusion.insert(0, "Observed", labels)
        blocks.append(Grid("confusion", confusion, "Confusion matrix."))
    return blocks


def _class_figures(found: Assessment) -> list[Block]:
    target, y, outputs = found.target, found.scorer.y, found.scorer.outputs
    risks = {str(target.classes[code]): (y == code, outputs[code]) for code in curves.drawn_classes(target, y)}
    if not risks:
        return [Text("These rows hold one class only, so no curve can be drawn.")]
    drawn = {label: curves.roc_and_precision(*pair) for label, pair in risks.items()}
    lines = []
    for label, pair in risks.items():
        line = {
            key: Estimate(v, v - Z_95 * error, v + Z_95 * error)
            for key, (v, error) in curves.calibration_line(*pair).items()
        }
        lines.append([label, line.get("slope", "not defined"), line["intercept"]])
    subjects = found.scorer.row_subjects
    if target.task == "binary":
        risk = outputs[target.positive]
        by_outcome = {str(label): (risk[y == code], subjects[y == code]) for code, label in enumerate(target.classes)}
        x_label = f"Predicted probability of {next(iter(risks))}"
    else:
        by_outcome = {label: (risk[own], subjects[own]) for label, (own, risk) in risks.items()}
        x_label = "Probability given to the true class"
    return [
        Figure("roc", figures.roc(drawn, "ROC curve"), "Each class against the rest." * (len(risks) > 1)),
        Figure("precision_recall", figures.precision_recall(drawn)),
        Figure(
            "calibration", figures.calibration(risks, subjects), "Bins of equal size. On the diagonal, risks are right."
        ),
        Figure("decision_curve", figures.decision_curve(risks), "The model helps where it is above the dashed lines."),
        Figure("risk_distribution", figures.risk_distribution(by_outcome, x_label)),
        Grid(
            "calibration_line",
            pd.DataFrame(lines, columns=["Class", "Calibration slope", "Calibration intercept"]),
            "Ideally 1 and 0. A slope below 1 means risks are too extreme; "
            "an intercept above 0, too low. Wald intervals.",
        ),
    ]


def _regression_blocks(found: Assessment) -> list[Block]:
    y, predictions = found.scorer.y, found.scorer.outputs[0]
    subjects = found.scorer.row_subjects
    coverage = pd.DataFrame({"Nominal coverage": [INTERVAL_COVERAGE], "Measured coverage": [found.coverage]})
    return [
        Grid("coverage", coverage, "How often the conformal prediction interval held the true value."),
        Figure("residuals", figures.residuals(curves.residual_bands(y, predictions, subjects), "Residuals")),
        Figure("residual_histogram", figures.residual_histogram(y - predictions, subjects)),
    ]


def subgroup_blocks(found: Assessment) -> list[Block]:
    if not found.subgroups:
        return []
    names = headline_metrics(found.target, found.metric)
    lines = [[*about, *(estimates.get(name, "too few") for name in names)] for *about, estimates in found.subgroups]
    titles = [metric_title(name, found.target) for name in names]
    drawn = {f"{column}: {level}": scores[names[0]] for column, level, _, scores in found.subgroups if scores}
    caption = "Wide, overlapping intervals are no evidence that the model is equally good in every subgroup."
    table = Grid("subgroups", pd.DataFrame(lines, columns=["Column", "Level", "Rows", *titles]), caption)
    return [
        table,
        *([Figure("subgroups_plot", figures.intervals({"": drawn}, "Subgroups", titles[0]))] if drawn else []),
    ]


def evaluation_summary(found: Assessment, cautions: list[str]) -> list[Block]:
    return [*map(Text, plain_words(found)), Bullets(cautions, is_caution=True), headline_table(found)]
