"""An assessment and its report, in the forms in which they are logged and returned."""

import math
from typing import Any

from tabtrial.evaluation.assessment import Assessment
from tabtrial.records.workspace import private_folder
from tabtrial.tracking.store import Run, Store, local_path


def logged_scores(found: Assessment) -> dict[str, float]:
    """Every test score, and the ends of its interval, as MLflow metrics."""
    scores = {f"test_{name}": value for name, value in found.scores.items()}
    for name in found.scores:
        scores[f"test_{name}_low"] = found.estimates[name].low
        scores[f"test_{name}_high"] = found.estimates[name].high
    if comparison := baseline_of(found):
        for name, gain in comparison["gain"].items():
            scores[f"baseline_{name}"] = comparison["scores"][name]
            scores[f"baseline_gain_{name}"] = gain
            scores[f"baseline_gain_{name}_low"], scores[f"baseline_gain_{name}_high"] = comparison["intervals"][name]
    for benefit in found.net_benefits[-1:]:
        scores["test_net_benefit"] = benefit.model.value
        scores["test_net_benefit_low"] = benefit.model.low
        scores["test_net_benefit_high"] = benefit.model.high
    if found.coverage:
        scores["test_coverage"] = found.coverage.value
    return scores


def intervals_of(found: Assessment) -> dict[str, list[float]]:
    """The two ends of each interval that has them."""
    ends = {name: [float(found.estimates[name].low), float(found.estimates[name].high)] for name in found.scores}
    return {name: pair for name, pair in ends.items() if math.isfinite(sum(pair))}


def baseline_of(found: Assessment) -> dict[str, Any] | None:
    """The comparison with --baseline: the score's own `scores`, and the model's paired `gain` with its `intervals`."""
    comparison = found.against_baseline
    if comparison is None:
        return None
    gains = {name: gain.estimate for name, gain in comparison.gains.items() if math.isfinite(gain.estimate.low)}
    return {
        "column": comparison.column,
        "rows": comparison.n_rows,
        "rescaled": comparison.is_rescaled,
        "scores": {name: comparison.theirs[name].value for name in gains},
        "gain": {name: gain.value for name, gain in gains.items()},
        "intervals": {name: [float(gain.low), float(gain.high)] for name, gain in gains.items()},
    }


def net_benefits_of(found: Assessment) -> list[dict[str, Any]]:
    """At the chosen threshold, for each horizon if there are any: the net benefit of each policy, with `intervals`."""
    lines = []
    for benefit in found.net_benefits:
        estimates = {"model": benefit.model, "treat_all": benefit.treat_all, "gain_over_all": benefit.gain_over_all}
        line: dict[str, Any] = {"threshold": benefit.threshold, "horizon": benefit.horizon, "treat_none": 0.0}
        line |= {name: estimate.value for name, estimate in estimates.items()}
        line["intervals"] = {name: [float(estimate.low), float(estimate.high)] for name, estimate in estimates.items()}
        lines.append(line)
    return lines


def report_path(store: Store, run: Run, page: str) -> str:
    """Where the user can open a run's report: the logged page itself where the store is local, else a private copy."""
    path = local_path(f"{run.info.artifact_uri}/report.html")
    if path is None:
        return private_report(store, run, page)
    return str(path)


def private_report(store: Store, run: Run, page: str) -> str:
    """Write a run's page where only its owner can read it, and return its path."""
    path = private_folder(store.folder) / f"report-{run.info.run_id}.html"
    path.write_text(page, encoding="utf-8")
    return str(path)
