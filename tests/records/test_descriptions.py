"""What the pages of searches, studies and trials hold. `system/test_browser.py` looks at them."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
from mlflow import MlflowClient
from sklearn.linear_model import LogisticRegression
from tables import QUICK, patients

import tabtrial
from tabtrial.report.document import shown
from tabtrial.tracking.entry import DESCRIPTION_TAG
from tabtrial.tracking.store import Store, local_path

pytestmark = pytest.mark.xdist_group("pages")
SEARCH = QUICK | {"trials": 10, "models": "logistic,decision_tree", "ensembles": "blend,voting", "test_size": 0.2}


def runs_of(client, kind):
    return client.search_runs(["1"], f"tags.`tabtrial.kind` = '{kind}'")


def history(client, run, key):
    return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, key))


def raising(error):
    def step(*_):
        raise error

    return step


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A store's client, and the result of the one search in it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("pages"))
        result = tabtrial.run(patients(), "outcome", metric="roc_auc", ensemble_trials=3, **SEARCH)
        return MlflowClient(Store().uri), result


@pytest.mark.slow
def test_a_study_shows_its_best_trial_and_its_progress(searched):
    client, _ = searched
    for study in runs_of(client, "study"):
        trials = client.search_runs(["1"], f"tags.`mlflow.parentRunId` = '{study.info.run_id}'")
        (best,) = [trial for trial in trials if trial.info.run_name.startswith("★")]
        top = max(trial.data.metrics.get("cv_roc_auc", 0) for trial in trials)
        assert best.data.metrics["cv_roc_auc"] == study.data.metrics["best_so_far"] == top
        assert study.data.params.items() - best.data.params.items() == {("trial", best.data.tags["tabtrial.trial"])}
        assert best.info.run_id in study.data.tags[DESCRIPTION_TAG]
        steps, scores = zip(*history(client, study, "best_so_far"), strict=True)
        assert steps == tuple(range(1, len(trials) + 1))
        assert min(np.diff(scores)) >= 0
        for name in ("importance.svg", "hyperparameters.svg"):
            assert "".join(ET.parse(local_path(study.info.artifact_uri) / name).getroot().itertext())


@pytest.mark.slow
def test_a_search_is_named_by_its_test_score_and_lists_its_version(searched):
    client, result = searched
    search = client.get_run(result.run_id)
    assert search.info.run_name == f"search 1: {shown(result.test['roc_auc'])} roc_auc"
    assert history(client, search, "best_so_far")[-1] == (result.trials, result.cv["roc_auc"])
    assert history(client, search, "test_roc_auc") == [(0, result.test["roc_auc"])]
    (model,) = client.search_logged_models(["1"])
    assert {metric.key: metric.value for metric in model.metrics}["test_roc_auc"] == result.test["roc_auc"]
    assert result.ui == "http://127.0.0.1:5000/#/experiments/1/runs?workflowType=machine_learning"
    assert result.ui in repr(result)


@pytest.mark.slow
def test_all_ensembles_list_the_same_members(searched):
    ensembles = [run.data for run in runs_of(searched[0], "trial") if "family" not in run.data.params]
    weights = [{key: value for key, value in each.metrics.items() if "weight." in key} for each in ensembles]
    assert len({frozenset(each) for each in weights}) == 1
    assert any(value == 0 for each in weights for key, value in each.items() if key.startswith("weight."))
    for each, logged in zip(ensembles, weights, strict=True):
        assert {key: float(each.params[key]) for key in logged} == pytest.approx(logged, rel=1e-3)


@pytest.mark.slow
def test_a_pruned_trial_gives_its_bar_and_no_loss_to_sort_by(searched):
    pruned = [run for run in runs_of(searched[0], "trial") if run.data.tags["tabtrial.state"] == "pruned"]
    assert pruned
    for run in pruned:
        assert (run.info.status, run.info.run_name.split()[0]) == ("FINISHED", "pruned")
        assert run.data.metrics.keys() == {"fit_seconds", "missed_bar_by"}
        assert run.data.metrics["missed_bar_by"] > 0
        assert f"missed by {shown(run.data.metrics['missed_bar_by'])}" in run.data.tags[DESCRIPTION_TAG]


def test_a_search_that_is_stopped_and_resumed_logs_everything_once_and_keeps_notes(folder, monkeypatch):
    def run(trials, stop_at=None):
        with monkeypatch.context() as patch:
            if stop_at:
                patch.setattr(f"tabtrial.commands.run.{stop_at}", raising(KeyboardInterrupt))
            options = QUICK | {"trials": trials, "models": "decision_tree", "test_size": 0.2}
            return tabtrial.run(patients(), "outcome", resume=True, **options)

    with pytest.raises(KeyboardInterrupt):
        run(1, stop_at="publish")
    client = Store().client
    (search,) = runs_of(client, "search")
    assert search.info.run_name == "search 1: interrupted"
    assert "--resume" in search.data.tags[DESCRIPTION_TAG]
    client.set_tag(search.info.run_id, DESCRIPTION_TAG, search.data.tags[DESCRIPTION_TAG] + "\n\nAsk *Ann*.")
    with pytest.raises(KeyboardInterrupt):
        run(8, stop_at="log_report")
    result = run(8)

    (search,) = runs_of(client, "search")
    (study,) = runs_of(client, "study")
    assert result.best != "decision_tree-0"
    assert [each.info.run_name for each in runs_of(client, "trial") if "★" in each.info.run_name] == [
        f"★ {result.best}"
    ]
    assert study.data.params["trial"] == result.best
    assert study.data.metrics["cv_log_loss"] == result.cv["log_loss"]
    for each in (search, study):
        assert [step for step, _ in history(client, each, "best_so_far")] == list(range(1, 9))
    assert len(history(client, search, "test_log_loss")) == 1
    assert len(client.search_logged_models(["1"])) == len(client.get_run(result.run_id).outputs.model_outputs) == 1
    assert "Interrupted" not in search.data.tags[DESCRIPTION_TAG]
    assert search.data.tags[DESCRIPTION_TAG].endswith("Ask *Ann*.")


def test_a_failed_search_gives_its_cause_unless_that_may_quote_a_cell(folder, monkeypatch):
    broken = tabtrial.custom_family("mine", LogisticRegression(C=-1))
    with pytest.raises(tabtrial.TabtrialError):
        tabtrial.run(patients(), "outcome", **QUICK | {"models": [broken], "test_size": 0.2})
    for error in (ValueError("cannot read 'SECRET'"), tabtrial.InputError("cannot read 'SECRET'")):
        monkeypatch.setattr("tabtrial.commands.run.search_and_test", raising(error))
        with pytest.raises(ValueError, match="SECRET"):
            tabtrial.run(patients(), "outcome", **QUICK)
    pages = {run.info.run_name: run.data.tags[DESCRIPTION_TAG] for run in runs_of(Store().client, "search")}
    assert "'C' parameter" in pages["search 1: failed"]
    assert "ValueError" in pages["search 2: failed"]
    assert "InputError" in pages["search 3: failed"]
    assert not any(b"SECRET" in path.read_bytes() for path in folder.glob("mlflow.db*"))
