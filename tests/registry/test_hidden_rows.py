"""Training rows and subjects that are easily taken for new ones, on synthetic tables."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from extracts import COMMON, NESTED, admissions, versions
from tables import QUICK, patients

from tabtrial.config import RunConfig
from tabtrial.data.bookkeeping import ledger_without_predictions, rows_of
from tabtrial.data.history import History
from tabtrial.data.ledger import Ledger
from tabtrial.data.recognition import ROUNDED, recognise
from tabtrial.data.table import load_table
from tabtrial.registry.contest import IncomparableError
from tabtrial.training.setup import set_up


def load(data, **options):
    return load_table(data, RunConfig.parse({"target": "outcome", **QUICK, **options}))


def stored_ledger(frame, **options):
    ledger = ledger_without_predictions(*load(frame, **options), np.arange(len(frame)))
    return Ledger.opened(ledger.sealed(bytes(32), "owner"), bytes(32), "owner")


def found(old, new, **options):
    ledger = stored_ledger(old, **options)
    return recognise(rows_of(*load(new)).digests(ledger.digests.values, ledger.digests.keys), ledger)


def laboratory(n_rows, seed):
    """One patient in eight has had no test at all."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": random.integers(20, 90, n_rows), "outcome": random.integers(0, 2, n_rows)})
    is_tested = random.random(n_rows) > 1 / 8
    for name in "abcde":
        frame[name] = np.where(is_tested, random.normal(50, 15, n_rows).round(), np.nan)
        frame[f"{name} measured"] = is_tested
    return frame


def mixtures(n_mixtures, seed):
    """Each is tested at four ages."""
    random = np.random.default_rng(seed)
    recipes = pd.DataFrame(random.gamma(2, 20, (n_mixtures, 6)).round()).add_prefix("part_")
    frame = recipes.merge(pd.DataFrame({"days": [3, 7, 28, 90]}), how="cross")
    return frame.assign(outcome=random.normal(40, 9, len(frame)).round(1)).sample(frac=1, random_state=seed)


def test_untested_patients_do_not_hide_the_rows_whose_age_has_moved_on():
    frame = laboratory(1500, 0)
    old = frame[:1000].copy()
    frame.loc[::2, "age"] += 1
    is_seen = found(old, frame).is_seen
    is_tested = frame["a measured"].to_numpy()
    assert is_seen[:1000][is_tested[:1000]].mean() > 0.99
    assert is_seen[1000:][is_tested[1000:]].mean() < 0.03


def test_relatives_do_not_hide_a_corrected_row():
    frame = mixtures(200, 0).reset_index(drop=True)
    old = frame[:560].copy()
    frame.loc[:559:4, "part_0"] += 0.5
    is_seen = found(old, frame).is_seen
    assert is_seen[:560].mean() > 0.99
    assert is_seen[560:].mean() < 0.05


def test_relatives_do_not_discredit_the_id():
    frame = mixtures(200, 1).assign(ref=[f"R{number}" for number in range(800)])
    result = found(frame[:560], frame[560:], id="ref")
    assert not result.is_seen.any()
    assert not result.notes


def measurements(n_rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 6))).add_prefix("texture_")
    return frame.assign(outcome=random.integers(0, 2, n_rows), ref=[f"R{seed}-{row}" for row in range(n_rows)])


@pytest.mark.parametrize("decimals", [2, 4, 5])
def test_rounded_training_rows_are_not_called_new(decimals):
    old = measurements(300, 0)
    bare = old.drop(columns="ref")
    assert found(bare, bare.round(decimals)).doubt == ROUNDED
    assert found(bare.round(decimals), bare).doubt == ROUNDED
    assert not found(bare.round(decimals), measurements(30, 1).round(decimals)).doubt
    with_id = found(old, old.round(decimals), id="ref")
    assert with_id.is_seen.all()
    assert not with_id.doubt


def visits(first_patient, n_patients, seed):
    numbers = np.repeat(np.arange(first_patient, first_patient + n_patients), 4)
    return patients(len(numbers), seed=seed).assign(patient_id=[f"P{number}" for number in numbers])


def test_a_dropped_identifier_still_marks_later_visits():
    result = found(visits(0, 50, 0), visits(40, 20, 1), drop="patient_id")
    assert result.is_of_subject.tolist() == [True] * 40 + [False] * 40


def test_subjects_under_new_pseudonyms_are_not_called_new_without_their_old_rows():
    old = visits(0, 100, 0)
    new = pd.concat([old[:80], visits(0, 100, 1)])
    renamed = new.assign(patient_id="X" + new.patient_id)
    assert "numbered anew" in found(old, renamed, group="patient_id").doubt


def test_corrected_training_rows_in_a_test_file_are_not_scored():
    old = patients(300)
    corrected = old[:100].assign(age=old.age[:100] + 1)
    table, config = load(old, test=pd.concat([corrected, patients(80, seed=1)], ignore_index=True))
    scored = set_up("table", config, table, []).cohort.raw
    assert scored.marker.tolist() == patients(80, seed=1).marker.tolist()


def test_a_champion_that_may_know_the_rows_is_not_called_better():
    frame = admissions(600, np.random.default_rng(0))
    champion, candidate = versions(frame, [(*COMMON, "left", "right"), ("c",)], NESTED)
    assert "is worse than" in candidate.against(champion).in_words("the champion")
    unknown = dataclasses.replace(champion, history=History())
    reason = candidate.against(unknown).in_words("the champion")
    assert "is not clearly better than" in reason
    assert "promote --data" in reason


def test_rows_given_by_hand_leave_out_the_candidates_groups_if_the_champion_had_groups():
    random = np.random.default_rng(0)
    (version,) = versions(admissions(100, random), [COMMON], NESTED)
    provenance = version.history.provenance
    ours = admissions(100, random).assign(pen=np.arange(100) % 20)
    given = admissions(100, random).assign(pen=np.arange(100) % 40)
    champion = History(dataclasses.replace(provenance, settings={"group": "pen"}), lambda: "it has no ledger", 1)

    def live_rows(candidates_table):
        history = History(provenance, lambda: stored_ledger(candidates_table))
        contest = dataclasses.replace(version.contest, rows=rows_of(*load(given)), training=None, history=history)
        return contest.fair_rows(champion).is_live

    assert live_rows(ours).tolist() == (given.pen >= 20).tolist()
    with pytest.raises(IncomparableError, match="do not show which of those groups"):
        live_rows(ours.drop(columns="pen"))
