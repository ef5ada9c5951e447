"""A ledger finds its rows in another extract, and takes no stranger for one."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import patients

from tabtrial.config import RunConfig
from tabtrial.data.bookkeeping import ledger_of, rows_of
from tabtrial.data.ledger import Ledger
from tabtrial.data.recognition import recognise
from tabtrial.data.table import load_table
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.errors import InputError


def load(data, **options):
    return load_table(data, RunConfig.parse({"target": "outcome", **options}))


def ledger(data, **options):
    table, config = load(data, **options)
    rows = np.arange(len(table.outcomes))
    return ledger_of(table, config, rows, rows, Scorer(table.outcomes, rows[None] / 7))


def found(old, new, **options):
    book = ledger(old, **options)
    return recognise(rows_of(*load(new)).digests(book.digests.values, book.digests.keys), book)


def shuffled(frame):
    return frame.sample(frac=1, random_state=1)


def coarse(n_rows, seed, n_columns=5):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, 2, (n_rows, n_columns))).add_prefix("sign_")
    return frame.assign(outcome=(frame.sign_0 + frame.sign_1 + random.normal(size=n_rows) > 1.5).astype(int))


def with_strangers(old, strangers):
    """Shuffled, with each old row's position as its index and -1 as a stranger's."""
    return shuffled(pd.concat([old, strangers.set_axis([-1] * len(strangers))]))


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from([60, 300, 1500]), st.sampled_from(["binary", "regression"]))
def test_rows_are_found_after_shuffling_deleting_adding_and_correcting(seed, n_rows, task):
    old = patients(n_rows, task, seed)
    kept = old.iloc[n_rows // 10 :].copy()
    kept.loc[kept.index[::20], "age"] += 1
    kept.loc[kept.index[1::20], "outcome"] = old.outcome[0]
    new = with_strangers(kept, patients(n_rows // 4, task, seed + 1))
    result = found(old, new)
    assert np.mean(result.partners == new.index) >= 0.98
    assert set(new.index[result.is_edited & (new.index >= 0)]) <= set(kept.index[::20])
    assert not result.doubt


def test_a_recomputed_a_new_and_a_lost_column_hide_no_row():
    old = patients(600).assign(bmi=np.random.default_rng(0).normal(25, 4, 600).round(1))
    new = with_strangers(old, patients(200, seed=1).assign(bmi=25.3))
    new = new.assign(marker=np.log(new.marker), extra=new.age**2).drop(columns="smoker")
    result = found(old, new)
    assert np.mean(result.partners == new.index) > 0.99
    assert result.has_recomputed_features


def test_a_table_in_which_every_row_was_edited_is_still_known():
    old = patients(600).dropna().reset_index(drop=True)
    new = old.copy()
    for turn, name in enumerate(["age", "marker", "dose"]):
        new.loc[turn::3, name] += 1
    assert np.mean(found(old, shuffled(new)).partners == shuffled(new).index) > 0.97


@pytest.mark.parametrize("form", ["csv", "german", "parquet", "xlsx", "sql"])
def test_the_format_does_not_matter(tmp_path, form):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(200) * 7 % 365, "D")
    old = patients(200).assign(seen_on=days, ratio=lambda rows: rows.marker / 3, code=["007", "012"] * 100)
    new = shuffled(old)
    data = tmp_path / f"rows.{form.replace('german', 'csv')}"
    if form == "csv":
        new.to_csv(data, index=False, date_format="%m/%d/%Y")
    elif form == "german":
        new.to_csv(data, index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    elif form == "parquet":
        new.astype({"marker": "float32", "ratio": "float32", "ward": "category"}).to_parquet(data, index=False)
    elif form == "xlsx":
        new.astype({"code": int}).to_excel(data, index=False)
    else:
        connection = sqlite3.connect(":memory:")
        new.rename(columns={"age": "AGE"}).to_sql("rows", connection, index=False)
        data = pd.read_sql("select * from rows", connection)
        connection.close()
    result = found(old, data)
    assert (result.partners == new.index).all()
    assert not result.is_edited.any()
    assert not result.has_recomputed_features


@pytest.mark.parametrize("n_columns", [3, 6, 10, 14])
def test_chance_ties_are_not_seen_rows_but_a_coarse_table_is_found_again(n_columns):
    old = coarse(800, 0, n_columns)
    for seed in range(1, 4):
        assert found(old, coarse(400, seed, n_columns)).is_seen.mean() < 0.01
    later = coarse(200, 9, n_columns)
    new = with_strangers(old, later)
    result = found(old, new)
    assert not result.doubt
    # Equal rows cannot be told apart, and need not be: what is left are the new rows' own values.
    assert new[~result.is_seen].value_counts().sort_index().equals(later.value_counts().sort_index())


def test_a_part_of_a_coarse_table_is_never_called_new():
    old = coarse(800, 0, 4)
    result = found(old, old.sample(200, random_state=0))
    assert result.doubt or result.is_seen.all()


def test_an_id_settles_a_coarse_table_and_blank_ones_do_no_harm():
    old = coarse(400, 0).assign(ref=[f"R{number}" for number in range(400)])
    kept = old[100:].copy()
    kept.loc[100:110, "outcome"] = 1 - kept.outcome
    new = with_strangers(kept, coarse(100, 1).assign(ref=[f"N{number}" for number in range(100)]))
    assert (found(old, new, id="ref").partners == new.index).all()
    fine = patients(300).assign(ref=[None, *range(1, 299), None])
    assert (found(fine, shuffled(fine), id="ref").partners == shuffled(fine).index).all()


@pytest.mark.parametrize(("name", "options"), [("row", {}), ("patient_id", {}), ("ref", {"id": "ref"})])
def test_numbers_that_each_export_hands_out_anew_identify_nothing(name, options):
    def numbered(frame):
        return frame.assign(**{name: np.arange(1, len(frame) + 1)})

    old = patients(400)
    new = with_strangers(old, patients(100, seed=1))
    result = found(numbered(old), numbered(new), **options)
    assert (result.partners == new.index).all()
    assert (result.is_seen == (new.index >= 0)).all()
    assert not found(numbered(old), numbered(patients(300, seed=2)), **options).is_seen.any()


def test_new_visits_of_seen_patients_are_marked_even_under_new_pseudonyms():
    old = patients(400).assign(pat=[f"P{number // 4}" for number in range(400)])
    later = patients(100, seed=1).assign(pat=[f"P{number + 50}" for number in range(100)])
    assert found(old, later, group="pat").is_of_subject.tolist() == [True] * 50 + [False] * 50
    both = pd.concat([old, later])
    renamed = both.assign(pat=[f"P{149 - int(text[1:])}" for text in both.pat])
    assert found(old, renamed, group="pat").is_seen.tolist() == [True] * 450 + [False] * 50
    assert "lack that column" in found(old, later.drop(columns="pat"), group="pat").doubt


def test_the_id_is_no_feature_and_keeps_its_rows_together():
    frame = patients(200).assign(ref=np.random.default_rng(0).normal(size=200))
    frame.loc[1, "ref"] = frame.ref[0]
    table, _ = load(frame, id="ref", allow="ref")
    assert "ref" not in table.features
    assert table.outcomes.units[0] == table.outcomes.units[1]
    for name, complaint in {"ward": "pass it as --group", "outcome": "cannot be the --id", "void": "is empty"}.items():
        with pytest.raises(InputError, match=complaint):
            load(frame.assign(void=np.nan), id=name)


def test_a_ledger_shows_nothing_and_opens_only_whole_with_its_key_for_its_owner():
    book = ledger(patients(200))
    key = bytes(range(32))
    sealed = book.sealed(key, "owner")
    assert book.digests.values["marker"][:4].tobytes() not in sealed
    assert b"marker" not in sealed
    assert len(sealed) == len(ledger(patients(200, seed=1)).sealed(key, "owner"))
    assert np.array_equal(Ledger.opened(sealed, key, "owner").outputs, book.outputs)
    assert Ledger.opened(sealed, bytes(32), "owner") is None
    assert Ledger.opened(sealed, key, "another") is None
    assert Ledger.opened(sealed[:-1], key, "owner") is None
    assert Ledger.opened(b"", key, "owner") is None


def test_digests_stay_as_stored_ledgers_have_them():
    rows = rows_of(*load(patients(50).assign(ward="East", dose=2.5)))
    digests = rows.digests(["ward", "dose"], ["dose"])
    assert [digests.values["ward"][0], digests.values["dose"][0]] == [39251, 63402]
    assert digests.keys["dose"][0] == 9190048878821191871
