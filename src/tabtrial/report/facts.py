"""What a finished run knows about itself, and the sentences written from it."""

from dataclasses import dataclass
from importlib import metadata

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.findings import Finding, counted
from tabtrial.data.table import Table
from tabtrial.evaluation.assessment import Assessment, headline_metrics
from tabtrial.evaluation.splits import is_stratified
from tabtrial.predictor.model import Predictor
from tabtrial.report.performance import metric_title, plain_words, size_caution
from tabtrial.search.plan import Plan
from tabtrial.search.selection import Winner

LIBRARIES = ("tabtrial", "mlflow", "optuna", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu", "catboost")
LIBRARIES += ("imbalanced-learn", "numpy", "pandas", "numba")  # type: ignore[assignment]


def library_versions() -> dict[str, str]:
    return {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}


@dataclass
class RunFacts:
    name: str
    config: RunConfig
    table: Table
    train: np.ndarray
    findings: list[Finding]
    plan: Plan
    n_folds: int
    winner: Winner
    predictor: Predictor
    assessment: Assessment
    # The test rows explained, as `Schema.read` gives them, their SHAP values, and their subjects.
    explained: tuple[np.ndarray, np.ndarray, np.ndarray]

    @property
    def n_trials(self) -> int:
        return sum(map(len, self.winner.studies.values()))

    def what_won(self) -> str:
        record, weights = self.winner.record, self.winner.weights
        families = ", ".join(dict.fromkeys(name.rpartition("-")[0] for name in weights))
        kind = (
            f"an ensemble of {counted(len(weights), 'model')} ({families})"
            if record.weights
            else f"a single {families} model"
        )
        n_tested = len(self.assessment.scorer.y)
        tested = f"It was then tested once, on {n_tested:,} rows that played no part in choosing it."
        if self.config.nested:
            tested = f"The scores come from repeating the whole search in {self.config.nested} outer folds."
        return (
            f"Of {counted(self.n_trials, 'trial')} on {len(self.train):,} rows, "
            f"the best was {record.name}: {kind}. {tested}"
        )

    def cautions(self) -> list[str]:
        serious = sorted((f for f in self.findings if f.severity != "note"), key=lambda f: f.severity == "warning")
        advice = " Pass --nested 5 to test on every row." * (
            not self.config.nested and not self.config.time and self.config.test is None
        )
        more = [f"{len(serious) - 6} more findings are listed under Data."] * (len(serious) > 6)
        return (
            [finding.message for finding in serious[:6]]
            + more
            + [text + advice for text in size_caution(self.assessment)]
        )

    def threshold(self) -> str:
        target, config = self.predictor.target, self.config
        if self.predictor.class_weights is None:
            rule = "The most probable class is predicted" + " (a threshold of 0.5)" * (target.task == "binary")
            return f"{rule}, because the metric, {self.plan.metric}, calls for no other rule."
        if target.task == "multiclass":
            pairs = zip(target.classes, self.predictor.class_weights, strict=True)
            weights = ", ".join(f"{label}: {weight:.3f}" for label, weight in pairs)
            rule = f"The class with the largest weighted probability is predicted ({weights})"
        else:
            rule = (
                f"{target.classes[target.positive]!r} is predicted above a "
                f"probability of {self.predictor.threshold:.3g}"
            )
        goal = (
            f"a sensitivity of at least {config.min_sensitivity:g}"
            if config.min_sensitivity
            else f"the metric {self.plan.metric}"
        )
        return f"{rule}. This was chosen on out-of-fold predictions for {goal}; the probabilities are unchanged."

    def split(self) -> str:
        config = self.config
        if config.nested:
            text = (
                f"Performance was estimated by nested cross-validation with {config.nested} outer folds, "
                "and the final model was trained on all rows"
            )
        elif config.test is not None:
            text = "A separate table was used as the test set"
        else:
            y = np.concatenate([self.assessment.scorer.y, self.table.y[self.train]])
            stratified = ", stratified by outcome" * is_stratified(y, [np.arange(len(self.assessment.scorer.y))])
            how = f"as the latest by {config.time}" if config.time else f"at random{stratified}"
            text = f"Before any modelling, {len(self.assessment.scorer.y):,} rows were set aside {how}, as the test set"
        return text + (f"; rows of one {config.group} stayed on one side of every split made." if config.group else ".")

    def modelling(self) -> str:
        plan, studies = self.plan, self.winner.studies
        families = [family.name for family in plan.families if studies[family.name]]
        dealt = "stratified" if plan.has_stratified_folds else "random"
        order = "forward-chaining" if self.config.time else dealt
        text = (
            f"Models ({', '.join(families) or 'a linear model alone'}) were tuned "
            f"for {plan.metric} with Optuna, from fixed "
            "starting points and then by TPE with pruning, "
            f"in {counted(self.n_trials, 'trial')} on the same {self.n_folds} "
            f"{order} folds (seed {self.config.seed}). Imputation, "
            "scaling and encoding were fitted within each training fold. "
        )
        if resampling := [name for name in plan.resampling if name != "none"]:
            text += f"Class rebalancing ({', '.join(resampling)}) was searched, and applied to training folds only. "
        if plan.methods:
            text += (
                f"Ensembles ({', '.join(method.name for method in plan.methods)}) "
                "were fitted on out-of-fold predictions. "
            )
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in self.winner.weights.items())
        return text + (
            f"The selected model was {self.winner.record.name} ({weights}); each member is the mean of its fold models."
        )

    def output(self) -> str:
        if self.predictor.target.classes:
            return f"Probabilities were calibrated on out-of-fold predictions. {self.threshold()}"
        return "Prediction intervals at 90% were set from out-of-fold absolute residuals (conformal prediction)."

    def uncertainty(self) -> str:
        found = self.assessment
        shares = "; shares of rows, such as sensitivity, had Wilson score intervals" * bool(found.target.classes)
        return f"95% intervals came from {found.n_samples:,} bootstrap resamples of {found.resampled}{shares}."

    def methods_paragraph(self) -> str:
        target, table = self.predictor.target, self.table
        software = ", ".join(f"{name} {version}" for name, version in list(library_versions().items())[:4])
        data = (
            f"A {target.task} model of {target.name} was developed from {len(table.y):,} "
            f"rows and {counted(len(table.features), 'predictor')}."
        )
        return " ".join(
            [data, self.split(), self.modelling(), self.output(), self.uncertainty(), f"Software: {software}."]
        )

    def model_card(self) -> str:
        """Markdown, in which the user's words are escaped."""
        target, found = self.predictor.target, self.assessment
        scores = [f"{metric_title(n, target)}: {found.estimates[n]}" for n in headline_metrics(target, found.metric)]
        inputs = ", ".join(self.table.features[:30]) + " and more" * (len(self.table.features) > 30)
        paragraphs = [
            f"Predicts {target.name} ({target.task}) from {inputs}.",
            self.what_won(),
            *plain_words(found),
            self.output(),
        ]
        limits = [*self.cautions(), "It has not been validated on other populations."]
        bullets = ["\n".join(f"- {_markdown_text(line)}" for line in lines) for lines in (scores, limits)]
        return "\n\n".join([*map(_markdown_text, paragraphs), "**Test scores**", bullets[0], "**Limits**", bullets[1]])


def _markdown_text(text: str) -> str:
    entities = {ord(mark): f"&#{ord(mark)};" for mark in "<>&[]`*\\"} | {ord("\n"): " "}
    return text.translate(entities)
