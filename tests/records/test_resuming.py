"""What binds a resumed search, and what an extension leaves of the version before it."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tables import QUICK, patients

import tabtrial
from tabtrial.config import RunConfig
from tabtrial.records.resuming import FREE_OPTIONS
from tabtrial.tracking.store import Store, local_path


def run(**options):
    return tabtrial.run(patients(), "outcome", **QUICK | options)


def everything_of(result):
    """The version's tags, and its search and study runs with their files."""
    store = Store()
    search = store.client.get_run(result.run_id)
    runs = [search, *store.runs(search.info.experiment_id, f"tags.`tabtrial.search` = '{result.run_id}'")]
    files = {path: path.read_bytes() for path in local_path(search.info.artifact_uri).rglob("*") if path.is_file()}
    return store.client.get_model_version("table", result.version).tags, [run.to_dictionary() for run in runs], files


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_extension_leaves_the_earlier_version_alone_even_if_it_fails(folder, monkeypatch):
    first = run(models="lightgbm")
    before = everything_of(first)
    with monkeypatch.context() as patch:
        patch.setattr("tabtrial.commands.run.publish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(models="lightgbm", trials=3, resume=True)
    assert tabtrial.leaderboard("table") == first.leaderboard
    second = run(models="lightgbm", trials=3, resume=True)
    assert everything_of(first) == before
    assert Store().client.get_model_version("table", 2).run_id == second.run_id != first.run_id
    assert Store().client.get_run(second.run_id).data.params["trials"] == "3"
    assert tabtrial.leaderboard("table") == second.leaderboard
    assert "Version 2" in tabtrial.export_report("table").read_text()


@pytest.mark.parametrize(("trials", "version"), [(1, 1), (2, 2)])
def test_a_stop_just_after_registering_gives_no_second_version_unless_extended(folder, monkeypatch, trials, version):
    with monkeypatch.context() as patch:
        patch.setattr("tabtrial.registry.gate.judge_run", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run()
    assert run(trials=trials, resume=True).version == version
    assert len({line["run_id"] for line in tabtrial.versions("table")["versions"]}) == version


def test_options_bind_unless_declared_free(folder):
    assert FREE_OPTIONS.issubset(field.name for field in dataclasses.fields(RunConfig))
    first = run()
    for name, value in {"positive": "well", "ensemble_trials": 3, "missing": "-200", "encoding": "cp1252"}.items():
        with pytest.raises(tabtrial.InputError, match=f"Cannot resume: --{name.replace('_', '-')} was"):
            run(resume=True, **{name: value})
    assert run(resume=True, jobs=2, source="the clinic", positive=first.positive).run_id == first.run_id


def test_a_custom_family_binds_by_what_it_is(folder):
    def mine(estimator, high=10.0):
        return tabtrial.custom_family("mine", estimator, {"C": (0.1, high)} if hasattr(estimator, "C") else {})

    run(models=[mine(LogisticRegression())])
    for other in (mine(GaussianNB()), mine(LogisticRegression(tol=0.1)), mine(LogisticRegression(), 99.0)):
        with pytest.raises(tabtrial.InputError, match="'mine' has another estimator"):
            run(models=[other], trials=2, resume=True)
    assert run(models=[mine(LogisticRegression())], trials=2, resume=True).version == 2


def test_a_familys_identity_covers_code_and_is_the_same_in_any_process():
    def identity(function):
        return tabtrial.custom_family("mine", make_pipeline(FunctionTransformer(function), GaussianNB())).identity

    assert identity(lambda x: x + 1) == identity(lambda x: x + 1) != identity(lambda x: x + 2)
    script = (
        "import tabtrial, numpy as np; from sklearn import pipeline as p, preprocessing as t, naive_bayes as n;"
        "steps = p.make_pipeline(t.FunctionTransformer(np.tanh), n.GaussianNB());"
        "print(tabtrial.custom_family('mine', steps).identity)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == identity(np.tanh)


def test_a_search_that_the_first_release_left_resumes_with_its_positive_class_only(folder):
    # That release held out a fifth unasked, and served the model that it tested.
    first = run(positive="well", test_size=0.2)
    before = everything_of(first)
    # That release's state, in the middle of an extension: it stayed in the first version's run.
    (path,) = folder.glob(".tabtrial/**/state.json")
    state = json.loads(path.read_text())
    del (
        state["checksum"],
        state["searched_trials"],
        state["families"],
        state["design"],
        state["earlier_runs"],
        state["options"]["positive"],
    )
    path.write_text(json.dumps(state | {"result": None, "trials": 2}))
    with pytest.raises(tabtrial.InputError, match="--positive was 'well'"):
        run(trials=2, resume=True)
    resumed = run(positive="well", trials=2, resume=True)
    assert (resumed.version, resumed.rows) == (2, first.rows)
    assert everything_of(first) == before
