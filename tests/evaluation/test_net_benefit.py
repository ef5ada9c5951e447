"""--threshold and --costs: the served decision, and its net benefit."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from tables import QUICK, fit, patients, prepare

import tabtrial
from tabtrial.evaluation.assessment import assess
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics import metrics_of
from tabtrial.predictor import storage
from tabtrial.report.performance import summary_blocks


@pytest.mark.parametrize(
    "options",
    [{"threshold": 0.2}, {"costs": "missed=8,false_alarm=2"}, {"threshold": 0.2, "metric": "f1", "positive": "well"}],
)
def test_the_chosen_threshold_decides(options):
    predictor = fit(patients(), **options).predictor
    positive = options.get("positive", "ill")
    found = predictor.predict(patients(seed=1))
    assert predictor.threshold == 0.2
    assert ((found.prediction == positive) == (found[f"probability_{positive}"] >= 0.2)).all()


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("binary", {"threshold": 0.2, "costs": "missed=1,false_alarm=1"}, "--threshold and --costs each"),
        ("binary", {"threshold": 0.2, "min_sensitivity": 0.9}, "--threshold and --min-sensitivity each"),
        ("binary", {"costs": "missed=5"}, "two finite numbers"),
        ("binary", {"costs": "missed=5,false_alarm=0"}, "two finite numbers"),
        ("binary", {"costs": "missed=inf,false_alarm=1"}, "two finite numbers"),
        ("binary", {"costs": "missed=-1,false_alarm=-1"}, "two finite numbers"),
        ("multiclass", {"threshold": 0.2}, "need a binary target"),
        ("regression", {"costs": "missed=5,false_alarm=1"}, "need a binary target"),
    ],
)
def test_a_threshold_without_one_meaning_is_refused(task, options, message):
    with pytest.raises(tabtrial.InputError, match=message):
        prepare(patients(60, task), **options)


def test_a_time_to_an_event_has_a_decision_and_a_net_benefit_at_each_horizon(tmp_path):
    # Nobody is censored, so that the net benefit is a plain count.
    frame = patients(300, "survival")
    frame["has_ended"] |= frame.outcome < 1000
    options = {"horizons": "300,900", "threshold": 0.4}
    storage.save(fit(frame, **options).predictor, tmp_path)
    predictor = storage.load(tmp_path)
    reply = predictor.predict(frame)
    assert reply.columns.tolist() == ["prediction", "risk_300", "risk_900", "decision"]
    assert (reply.decision == (reply.prediction >= 0.4)).all()

    outcomes = prepare(frame, **options).dataset.outcomes
    scorer = scorer_of(predictor, predictor.read(frame), outcomes)
    found = assess(scorer, metrics_of(outcomes.task)[0], {}, pd.DataFrame(), None)
    assert [benefit.horizon for benefit in found.net_benefits] == ["300", "900"]
    for benefit in found.net_benefits:
        worth = np.where(frame.outcome <= int(benefit.horizon), 1, -0.4 / 0.6)
        assert benefit.treat_all.value == pytest.approx(worth.mean())
        assert benefit.model.value == pytest.approx(np.mean(worth * (reply[f"risk_{benefit.horizon}"] >= 0.4)))
        assert benefit.model.low < benefit.model.value < benefit.model.high
    assert summary_blocks(found, [])[-1].frame.Horizon.tolist() == ["300", "900"]


def test_weights_and_costs_reach_the_report_later_cohorts_and_the_gate(folder):
    def sampled(seed):
        frame = patients(300, seed=seed)
        return frame.assign(w=np.where(frame.outcome == "ill", 1, 6))

    result = tabtrial.run(sampled(0), "outcome", weights="w", costs="missed=9,false_alarm=1", nested=2, **QUICK)
    assert result.promoted
    assert result.threshold == 0.1
    (benefit,) = result.to_dict()["net_benefit"]
    share = np.average(sampled(0).outcome == "ill", weights=sampled(0).w)
    assert benefit["treat_all"] == pytest.approx(share - (1 - share) / 9)
    by_rates = share * result.test["recall"] - (1 - share) * (1 - result.test["specificity"]) / 9
    assert benefit["model"] == pytest.approx(by_rates)
    assert 0 < benefit["intervals"]["model"][0] < benefit["model"] < benefit["intervals"]["model"][1]
    page = Path(result.report).read_text(encoding="utf-8")
    assert "Net benefit at a threshold of 0.1" in page
    assert "percent of the population" in page

    later = sampled(1)
    is_right = tabtrial.load(result.name).predict(later).prediction == later.outcome
    found = tabtrial.evaluate(result.name, later)
    assert found["test"]["accuracy"] == pytest.approx(np.average(is_right, weights=later.w))
    assert "weighted by 'w'" in found["summary"][0]
    assert found["net_benefit"][0]["threshold"] == 0.1
    found = tabtrial.evaluate(result.name, later.drop(columns="w"))
    assert found["test"]["accuracy"] == pytest.approx(is_right.mean())
    assert any("count equally" in caution for caution in found["cautions"])

    # Counted equally, the rows would favour the model whose risks are the sample's.
    forgetful = tabtrial.run(later, "outcome", drop="w", test_size=0.5, **QUICK)
    assert not forgetful.promoted
    assert "--weights 'w'" in forgetful.reason
    assert "threshold of 0.1" in forgetful.reason
    verdict = tabtrial.promote(result.name, forgetful.version, data=sampled(2), weights="w")
    assert "is worse than" in verdict["reason"]


def test_a_weighted_time_to_an_event_is_served_with_its_decision(folder):
    frame = patients(400, "survival").assign(w=np.arange(400) % 4 + 1)
    options = QUICK | {"event": "has_ended", "horizons": "300,900", "models": "cox,lightgbm", "ensembles": "blend"}
    result = tabtrial.run(frame, "outcome", weights="w", threshold=0.4, test_size=0.4, **options)
    assert result.promoted
    assert result.threshold == 0.4
    assert [benefit["horizon"] for benefit in result.net_benefit] == ["300", "900"]
    served = mlflow.pyfunc.load_model(result.model_uri).predict(frame[list(result.features)])
    assert served.decision.tolist() == (served.risk_900 >= 0.4).tolist()
