"""`compare` and `features`, for every task, as results and as text."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import make_scorer, median_absolute_error
from tables import patients, task_options

import tabtrial
from tabtrial.cli import printing
from tabtrial.tasks import TASKS

SMALL = {"models": "logistic", "outer_folds": 3, "repeats": 1, "jobs": 1, "quiet": True}


@pytest.mark.parametrize("task", TASKS)
def test_compare_ranks_every_cell_and_tests_each_change(folder, task):
    resampling = ["none", "ros"] if TASKS[task].can_rebalance else ["none"]
    frame = patients(150, task)
    found = tabtrial.compare(frame, "outcome", trials=2, resampling=resampling, **SMALL | task_options(frame))
    plain = TASKS[task].plain_family
    losses = [row["scores"][found["metric"]] for row in found["results"]]
    assert len(losses) == 2 * len(resampling)
    assert losses == sorted(losses)
    expected = {(f"{plain} / {name} / tuned", f"{plain} / {name} / default") for name in resampling}
    expected |= {(f"{plain} / {name} / tuned", f"{plain} / none / tuned") for name in resampling[1:]}
    assert {(test["a"], test["b"]) for test in found["tests"]} == expected
    assert "over 3 folds" in printing.comparison(found)
    assert ("By class" in Path(found["report"]).read_text()) == TASKS[task].can_rebalance


@pytest.mark.parametrize("task", TASKS)
def test_features_ranks_the_useless_column_last(folder, task):
    frame = patients(200, task).drop(columns=["ward", "smoker"])
    found = tabtrial.features(frame, "outcome", **SMALL | task_options(frame))
    model = found["models"][TASKS[task].plain_family]
    assert model["single"][-1]["column"] == "dose"
    assert set(model["subset"]) == {"age", "marker"}
    assert {"regression": "Coefficients", "survival": "Hazard ratios"}.get(task, "Odds ratios") in printing.features(
        found
    )


def test_compare_ranks_by_a_users_scorer(folder):
    scorer = make_scorer(median_absolute_error, greater_is_better=False)
    options = SMALL | {"models": "decision_tree,logistic"}
    found = tabtrial.compare(patients(150, "regression"), "outcome", metric=scorer, trials=1, **options)
    assert found["metric"] == "median_absolute_error"
    assert [row["model"] for row in found["results"]] == ["logistic"] * 2 + ["decision_tree"] * 2
    assert [(test["model_a"], test["model_b"]) for test in found["model_tests"]] == [("logistic", "decision_tree")]
    assert found["summary"][0] in printing.comparison(found)


def test_compare_chooses_a_clear_winner_and_its_page_is_exported(folder):
    options = SMALL | {"models": "decision_tree,logistic", "outer_folds": 5}
    frame = patients(200, "regression")
    frame["outcome"] += frame.age + 10 * frame.dose.fillna(5)
    found = tabtrial.compare(frame, "outcome", trials=1, **options)
    assert (found["choice"], found["contenders"]) == ("logistic", ["logistic"])
    assert found["summary"][0].startswith("Choose logistic: its rmse is better than that of decision_tree")
    with pytest.raises(tabtrial.InputError, match="--of compare"):
        tabtrial.export_report("table")
    with pytest.raises(tabtrial.InputError, match="no page of `features`"):
        tabtrial.export_report("table", of="features")
    assert found["summary"][0] in tabtrial.export_report("table", "page.html", of="compare").read_text()
    assert pd.read_csv("page-files/model_tests.csv").p[0] == pytest.approx(found["model_tests"][0]["p"])

    ranking = tabtrial.features(patients(100, "regression")[["age", "outcome"]], "outcome", **SMALL)
    tabtrial.export_report(f"runs:/{ranking['run_id']}", "page.html")
    assert Path("page-files/effects.csv").exists()
    assert not Path("page-files/model_tests.csv").exists()
