"""The reasons against promoting a model that do not depend on the champion."""

import math
from collections.abc import Mapping

from tabtrial.evaluation.assessment import CONSTANT, Assessment
from tabtrial.evaluation.predictions import one_row_ms
from tabtrial.metrics import for_verdicts, metrics_of
from tabtrial.predictor.errors import unknown
from tabtrial.registry.comparison import described
from tabtrial.training.setup import Setup
from tabtrial.training.testing import TestedModel

LATENCY_FLOOR = "latency_ms"
# A version's tag holds the reasons, and has a limited length.
MOST_FINDINGS = 5


def check_floors(setup: Setup) -> None:
    """Refuse a floor on a metric that this run will not have."""
    metrics = metrics_of(setup.table.outcomes.task, setup.prepared.plan.metric)
    known = [*(metric.name for metric in metrics), LATENCY_FLOOR]
    for name in setup.config.floors or {}:
        if name not in known:
            raise unknown("metric in --floors", name, known)


def blockers(run: TestedModel) -> list[str]:
    """Each reason as a clause. A model without any may challenge the champion."""
    blocking = [finding.message.rstrip(".") for finding in run.findings if finding.severity == "blocks_promotion"]
    floors = run.setup.config.floors or {}
    return [*blocking[:MOST_FINDINGS], *_unskilled(run.assessment), *_too_slow(run), *_below(run.assessment, floors)]


def _unskilled(found: Assessment) -> list[str]:
    metric = for_verdicts(found.metric)
    gain = found.gains[CONSTANT][metric.name]
    if not gain.is_beyond_chance:
        return [f"it does not beat a {found.task.constant_name} by more than chance ({described(gain, metric.name)})"]
    if not found.can_tell_models_apart:
        return [f"its test rows are too few or too alike to tell it from a {found.task.constant_name}"]
    return []


def _too_slow(run: TestedModel) -> list[str]:
    config = run.setup.config
    slowest = min((config.floors or {}).get(LATENCY_FLOOR, math.inf), config.max_latency_ms or math.inf)
    if slowest == math.inf or (latency := one_row_ms(run.model.predictor)) <= slowest:
        return []
    return [f"one row takes {latency:.3g} ms, above the limit of {slowest:g} ms"]


def _below(found: Assessment, floors: Mapping[str, float]) -> list[str]:
    metrics = {metric.name: metric for metric in found.metrics}
    reasons = []
    for name, floor in floors.items():
        if name == LATENCY_FLOOR:
            continue
        value = found.estimates[name].value
        # Written so that a score that is not defined misses its floor too.
        if not metrics[name].as_loss(value) <= metrics[name].as_loss(floor):
            reasons.append(f"its test {name} is {value:.4g}, which misses the floor of {floor:g}")
    return reasons
