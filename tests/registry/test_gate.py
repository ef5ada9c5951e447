"""The gate compares like with like."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import QUICK, patients

import tabtrial
from tabtrial.tracking.store import Store

WEAK = QUICK | {"models": "decision_tree", "params": {"decision_tree.max_depth": 1}}
FLEXIBLE = QUICK | {"models": "extra_trees"}


def visits(n_patients=120, seed=0):
    """Six visits each. `height` all but names the patient, so a flexible model learns each outcome by heart."""
    random = np.random.default_rng(seed)
    risk = random.normal(size=n_patients)
    people = pd.DataFrame(
        {
            "pat": [f"P{seed}-{number}" for number in range(n_patients)],
            "risk": risk,
            "height": random.normal(170, 9, n_patients),
            "outcome": 3 * risk + random.normal(0, 2, n_patients),
        }
    )
    rows = people.loc[people.index.repeat(6)].reset_index(drop=True)
    return rows.assign(
        **{name: rows[name] + random.normal(0, 0.02, len(rows)) for name in ("risk", "height", "outcome")}
    )


@pytest.mark.parametrize(("first", "second"), [("group", "drop"), ("drop", "group")])
def test_rows_of_patients_that_either_model_trained_on_do_not_count(folder, first, second):
    assert tabtrial.run(visits(), "outcome", **QUICK, **{first: "pat"}).promoted
    challenger = tabtrial.run(visits(), "outcome", **FLEXIBLE, **{second: "pat"})
    assert not challenger.promoted
    assert "test rows are new to both" in challenger.reason
    assert not tabtrial.promote("table", 2)["promoted"]
    with_new_patients = tabtrial.promote("table", 2, data=pd.concat([visits(), visits(seed=1)]))
    assert "on 720 rows" in with_new_patients["reason"]


def test_the_champions_groups_also_apply_to_a_test_file_and_cannot_be_hidden(folder):
    table = visits()
    assert tabtrial.run(table[:600], "outcome", group="pat", **QUICK).promoted
    later_visits = table[:600:6].assign(**{name: table[name] + 0.01 for name in ("risk", "height", "outcome")})
    assert "only 0 test rows" in tabtrial.run(table[:600], "outcome", drop="pat", test=later_visits, **FLEXIBLE).reason
    assert "lack that column" in tabtrial.run(table[:600].drop(columns="pat"), "outcome", **FLEXIBLE).reason


def test_a_random_split_cannot_beat_one_by_time_on_the_same_period(folder):
    frame = patients(600).assign(day=np.random.default_rng(0).uniform(0, 900, 600).round(2))
    assert tabtrial.run(frame, "outcome", time="day", **WEAK).promoted
    assert "test rows are new to both" in tabtrial.run(frame, "outcome", drop="day", **QUICK).reason
    assert tabtrial.run(frame, "outcome", time="day", **QUICK).promoted


def test_an_outcome_with_another_meaning_is_refused_in_every_way(folder):
    frame = patients(600, "multiclass")
    wide = {"merge_classes": "ill=moderate|severe,well=*", "positive": "ill"}
    assert tabtrial.run(frame, "outcome", **WEAK, **wide).promoted
    changes = {
        "means something else": [
            {"merge_classes": "ill=severe,well=*"},
            {"merge_classes": "ill=severe,well=*", "missing": "moderate"},
        ],
        "its positive class is 'well'": [{"positive": "well"}],
    }
    for reason, options in changes.items():
        for change in options:
            result = tabtrial.run(frame, "outcome", **QUICK, **wide | change)
            assert reason in result.reason
    assert "means something else" in tabtrial.promote("table", 2)["reason"]
    assert "means something else" in tabtrial.promote("table", 2, data=patients(300, "multiclass", seed=1))["reason"]


def test_a_number_that_the_champion_took_for_missing_is_no_outcome(folder):
    frame = patients(600, "regression")
    assert tabtrial.run(frame, "outcome", missing="50", **WEAK).promoted
    tabtrial.run(frame.sample(frac=1, random_state=0), "outcome", drop="age,marker", **QUICK)
    later = patients(300, "regression", seed=1)
    assert (
        "means something else"
        in tabtrial.promote("table", 2, data=later.assign(outcome=later.outcome.round()))["reason"]
    )


def test_a_copy_does_not_bring_its_win_over_another_models_champion(folder):
    tabtrial.run(patients(900), "outcome", **WEAK)
    assert tabtrial.run(patients(900), "outcome", **QUICK).promoted
    tabtrial.run(patients(900), "outcome", name="other", **QUICK)
    Store().client.copy_model_version("models:/table/2", "other")
    # It is compared afresh, by the two ledgers, and is the same model as this champion.
    assert "is not clearly better than the champion (version 1)" in tabtrial.promote("other", 2)["reason"]
    assert [event["to"] for event in tabtrial.versions("other")["history"]] == [1]
    tabtrial.rollback("table")
    assert tabtrial.promote("table", 2)["promoted"]


@pytest.mark.parametrize(
    ("column", "rewrite"),
    [("age", lambda cells: cells * 12), ("ward", lambda cells: "ward " + cells)],
)
def test_a_champion_is_not_beaten_on_rows_that_it_misreads(folder, column, rewrite):
    def rewritten(seed):
        frame = patients(600, seed=seed)
        return frame.assign(**{column: rewrite(frame[column])})

    assert tabtrial.run(patients(600), "outcome", **QUICK).promoted
    tabtrial.run(rewritten(1), "outcome", **QUICK)
    verdict = tabtrial.promote("table", 2, data=rewritten(2))
    assert not verdict["promoted"]
    assert f"learned {column!r} with other levels or in another unit" in verdict["reason"]


def test_a_shuffled_and_corrected_extract_is_no_stranger(folder, monkeypatch):
    table = patients(500)
    assert tabtrial.run(table[:400], "outcome", **WEAK).promoted
    extract = table[20:].copy()
    extract.loc[30, "age"] += 1
    extract.loc[31, "outcome"] = {"ill": "well", "well": "ill"}[extract.outcome[31]]
    extract.sample(frac=1, random_state=0).to_csv("table.csv", index=False)

    found = tabtrial.evaluate("table", "table.csv")
    assert found["left_out"] == {"seen_rows": 380, "seen_subjects": 0, "checked": True}
    assert found["test"]["log_loss"] == pytest.approx(tabtrial.evaluate("table", table[400:])["test"]["log_loss"])
    with pytest.raises(tabtrial.InputError, match="was trained on"):
        tabtrial.evaluate("table", table[:400].sample(150, random_state=0))

    better = tabtrial.run("table.csv", "outcome", **QUICK)
    # All but the row whose age was corrected.
    assert "beats the champion (version 1) on 479 rows that each predicted without" in better.reason
    assert Store().client.get_run(better.run_id).data.tags["tabtrial.compared_with"] == "1"

    # A forest that knows its rows by heart gains nothing from being shown them again.
    assert not tabtrial.run(table, "outcome", **FLEXIBLE).promoted
    given = pd.concat([table, patients(60, seed=1)]).sample(frac=1, random_state=1)
    verdict = tabtrial.promote("table", 3, data=given)
    assert (verdict["promoted"], verdict["rows"], verdict["left_out"]) == (False, 60, 500)

    key = folder / ".tabtrial" / "ledger.key"
    secret = key.read_text()
    assert key.stat().st_mode & 0o077 == 0
    stored = [folder / "mlflow.db", *filter(Path.is_file, (folder / "mlruns").rglob("*"))]
    assert not any(secret.strip().encode() in path.read_bytes() for path in stored)
    key.unlink()
    for other_key in ("", "x" * 40):
        monkeypatch.setenv("TABTRIAL_LEDGER_KEY", other_key)
        assert "may have been trained on these rows" in tabtrial.promote("table", 3, data=given)["reason"]
    unchecked = tabtrial.evaluate("table/3", given)
    assert not unchecked["left_out"]["checked"]
    assert "may have been trained on these rows" in " ".join(unchecked["cautions"])
    with pytest.raises(tabtrial.InputError, match="was trained on"):
        tabtrial.evaluate("table/3", table[::-1])
    assert tabtrial.promote("table", 3, data=pd.concat([table, patients(60, seed=1)]))["rows"] == 60
    monkeypatch.setenv("TABTRIAL_LEDGER_KEY", "short")
    with pytest.raises(tabtrial.InputError, match="at least 32 characters"):
        tabtrial.run(table, "outcome", **QUICK)
    monkeypatch.setenv("TABTRIAL_LEDGER_KEY", secret)
    assert tabtrial.evaluate("table/3", given)["rows"] == 60


def test_two_ledgers_decide_without_rows_and_a_new_column_needs_consent(folder):
    table = patients(400)
    assert tabtrial.run(table, "outcome", drop="smoker", **WEAK).promoted
    held_back = tabtrial.run(table[::-1], "outcome", **QUICK)
    assert not held_back.promoted
    assert "--allow-breaking would promote it" in held_back.reason
    assert not tabtrial.run(table, "outcome", allow_breaking=True, drop="age,marker", **WEAK).promoted
    tabtrial.promote("table", 3, force=True)
    verdict = tabtrial.promote("table", 2, allow_breaking=True)
    assert verdict["promoted"]
    assert "beats the champion (version 3) on 400 rows" in verdict["reason"]


def test_held_out_rows_keep_their_side_in_a_shuffled_extract(folder):
    table = patients(3600)
    first = tabtrial.run(table[:3000], "outcome", **WEAK)
    second = tabtrial.run(table.sample(frac=1, random_state=0), "outcome", seed=3, **QUICK)
    assert (first.evaluation, second.evaluation) == ("held_out", "held_out")
    assert f"beats the champion (version 1) on {second.rows['test']} rows" in second.reason
    assert Store().client.get_run(second.run_id).data.tags["tabtrial.split_from"] == "1"


def test_a_version_without_a_ledger_is_beaten_but_proves_nothing_on_unknown_rows(folder):
    table = patients(600)
    tabtrial.run(table, "outcome", test_size=0.2, **WEAK)
    # As the released formats have it.
    (lineage,) = folder.glob("mlruns/**/lineage.json")
    document = json.loads(lineage.read_text())
    newer = ("unordered_fingerprint", "split_from", "checksum")
    lineage.write_text(json.dumps({key: value for key, value in document.items() if key not in newer}))
    next(folder.glob("mlruns/**/ledger.bin")).unlink()

    assert tabtrial.evaluate("table", table)["left_out"] == {"seen_rows": 480, "seen_subjects": 0, "checked": True}
    assert not tabtrial.evaluate("table", table[::-1])["left_out"]["checked"]
    better = tabtrial.run(table[::-1], "outcome", **QUICK)
    assert better.promoted
    assert "the champion may have been trained on them" in better.reason
    assert "neither" not in better.reason
    assert "may have been trained on these rows" in tabtrial.promote("table", 1, data=table[::-1])["reason"]
