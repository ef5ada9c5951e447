import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from tables import QUICK, QUICK_FLAGS, cli, cli_json, patients

import tabtrial
from tabtrial.tracking import registry as registry_module
from tabtrial.tracking.registry import Registry
from tabtrial.tracking.store import Store

WEAK = QUICK | {"models": "decision_tree", "params": {"decision_tree.max_depth": 1}}


def aliases(name="table"):
    return Registry(Store(), name).aliases()


def reasons():
    return [line["reason"] for line in tabtrial.versions("table")["versions"]]


def test_life_of_a_champion(folder):
    frame = patients(900)
    frame[:600].to_csv("table.csv", index=False)
    assert tabtrial.run("table.csv", "outcome", **WEAK).promoted

    frame.to_csv("table.csv", index=False)
    better = tabtrial.run("table.csv", "outcome", seed=7, **QUICK)
    tags = Registry(Store(), "table").version(2).tags
    assert better.promoted
    assert "have now judged 2 versions" in better.reason
    assert len(tags) <= 10
    assert int(tags["tabtrial.gate.rows"]) == better.rows["test"] == 900
    assert (
        0
        < float(tags["tabtrial.gate.low"])
        < float(tags["tabtrial.gate.difference"])
        < float(tags["tabtrial.gate.high"])
    )

    with pytest.raises(tabtrial.NotPromotedError, match="is worse than the champion"):
        tabtrial.run("table.csv", "outcome", require_promotion=True, **WEAK)
    assert aliases() == {"champion": 2, "challenger": 3}
    assert "is worse than the champion" in cli("promote", "table", 3, code=1).stdout
    assert "keeps its old version" in cli("promote", "table", 3, "--force", "--reason", "audit").stderr
    assert aliases() == {"champion": 3}
    assert reasons()[1:] == ["replaced by version 3: forced past the gate; audit", "forced past the gate; audit"]

    assert [tabtrial.rollback("table")["version"] for _ in range(2)] == [2, 1]
    assert reasons() == ["rolled back", "replaced by version 1: rolled back", "replaced by version 2: rolled back"]
    with pytest.raises(tabtrial.InputError, match="no earlier champion"):
        tabtrial.rollback("table")
    assert tabtrial.promote("table", 2, data=patients(seed=9))["promoted"]
    moves = [
        (event["action"], event["to"])
        for event in cli_json("versions", "table")["history"]
        if event["alias"] == "champion"
    ]
    assert moves == [("run", 1), ("run", 2), ("force", 3), ("rollback", 2), ("rollback", 1), ("promote", 2)]
    assert "audit" in cli("versions", "table").stdout


def test_versions_that_cannot_be_trusted_stay_challengers(folder):
    frame = patients(500)
    assert tabtrial.run(frame, "outcome", drop="smoker", **WEAK).promoted
    cases = {
        "clients do not send: 'smoker'": (frame, {}),
        "differ from the champion's": (frame.replace({"outcome": {"ill": "sick"}}), {"drop": "smoker"}),
        "misses the floor of 0.999": (frame, {"drop": "smoker", "floors": {"recall": 0.999}}),
        "constant prediction": (frame.assign(outcome=frame.outcome.to_numpy()[::-1]), {"drop": "smoker"}),
    }
    for reason, (table, options) in cases.items():
        assert reason in tabtrial.run(table, "outcome", **QUICK, **options).reason
    assert aliases() == {"champion": 1, "challenger": 5}

    (arrays,) = folder.glob(
        f"mlruns/**/{tabtrial.versions('table')['versions'][1]['run_id']}/**/data/tabtrial/arrays.bin"
    )
    arrays.write_bytes(bytes(arrays.stat().st_size))
    with pytest.raises(tabtrial.TabtrialError, match="No alias was moved"):
        tabtrial.promote("table", 2, force=True)


def test_searches_started_together_in_a_new_folder_leave_the_better_as_champion(folder):
    patients(900).to_csv("table.csv", index=False)
    weak = ["--trials", 1, "--models", "decision_tree", "--params", "decision_tree.max_depth=1", "--jobs", 1]
    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(
                lambda flags: cli_json("run", "table.csv", "--target", "outcome", *flags), [weak, QUICK_FLAGS, weak]
            )
        )
    assert sorted(result["version"] for result in results) == [1, 2, 3]
    assert aliases()["champion"] == results[1]["version"]


def test_lock_excludes_others_and_outlives_a_dead_holder(folder, monkeypatch):
    registry, inside, seen = Registry(Store(create=True), "model"), [], []
    registry.client.create_registered_model("model")
    registry.client.set_registered_model_tag("model", "tabtrial.lock.dead", "stale")
    monkeypatch.setattr(registry_module, "ABANDONED_SECONDS", 3)

    def enter(number):
        with registry.locked("one run id"):
            inside.append(number)
            time.sleep(0.05)
            seen.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(enter, range(8)))
    assert seen == [1] * 8


def test_copied_and_moved_projects_work_alone(tmp_path, monkeypatch):
    original, copy = tmp_path / "my study #1 100%", tmp_path / "copy"
    original.mkdir()
    monkeypatch.chdir(original)
    tabtrial.run(patients(500), "outcome", **QUICK)
    expected = tabtrial.load("table").predict(patients())
    shutil.copytree(original, copy)
    before = sorted(original.rglob("*"))
    monkeypatch.chdir(copy)
    assert str(copy) in tabtrial.run(patients(), "outcome", **QUICK).report
    assert sorted(original.rglob("*")) == before
    shutil.rmtree(original)
    monkeypatch.chdir(copy.rename(tmp_path / "moved"))
    assert tabtrial.load("table").predict(patients()).equals(expected)


def test_evaluate_reports_drift_and_links_the_version(folder):
    train = patients(task="regression")
    result = tabtrial.run(train, "outcome", **QUICK)
    later = patients(400, "regression", seed=4).assign(dose=lambda frame: frame.dose + 3)
    later.to_csv("later.csv", index=False)
    found = cli_json("evaluate", "table", "later.csv", "--subgroups", "ward")
    errors = tabtrial.predict("table", "later.csv").prediction - later.outcome
    assert found["test"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert found["drifted"] == ["dose"]
    version = Registry(Store(), "table").version(1)
    assert f"tabtrial.evaluation.{found['run_id']}" in version.tags
    assert "RMSE" in version.description
    both = pd.concat([train, later.head(40)])
    again = tabtrial.evaluate("table", both.assign(guess=both.age), baseline="guess")
    assert (again["rows"], again["left_out"]["seen_rows"], again["baseline"]["rows"]) == (40, result.rows["train"], 40)
    assert again["baseline"]["gain"]["rmse"] > 0
