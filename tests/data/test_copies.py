import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import patients

from tabtrial.config import RunConfig
from tabtrial.data.builtin import synthetic_cattle
from tabtrial.data.copies import record_ids, rows_among
from tabtrial.data.table import load_table
from tabtrial.tasks.outcomes import Outcomes

BINARY = load_table(patients(), RunConfig.parse({"target": "outcome"}))[0].outcomes.task


def body_sizes(random, n):
    height = random.normal(170, 9, n).round()
    weight = (height - 95 + random.normal(0, 10, n)).round()
    return np.column_stack([random.integers(0, 2, n), height, weight, weight / height**2])


def symptoms(random, n):
    is_ill = random.random((n, 1)) < 0.6
    return is_ill * (random.random((n, 25)) < 0.25) * 1.0


def missing_panel(random, n):
    panel = np.where(random.random((n, 1)) < 0.4, np.nan, random.normal(size=(n, 8)).round(2))
    return np.column_stack([random.integers(20, 90, n), random.integers(0, 2, n), panel])


def questionnaire(random, n):
    return (random.normal(size=(n, 1)) * 1.3 + random.normal(size=(n, 8)) * 0.7 + 3).round().clip(1, 5)


# Independent rows, many of which are equal by chance.
TABLES = {
    "one rounded": lambda random, n: random.normal(size=(n, 1)).round(3),
    "two rounded": lambda random, n: random.normal(size=(n, 2)).round(2),
    "three coarse": lambda random, n: random.normal(size=(n, 3)).round(1),
    "correlated": lambda random, n: (random.normal(size=(n, 1)) + random.normal(size=(n, 4)) / 3).round(1),
    "mostly zero": lambda random, n: (random.random((n, 3)) < 0.3) * random.lognormal(size=(n, 3)).round(2),
    "categories": lambda random, n: random.integers(0, 4, (n, 7)) * 1.0,
    "one-hot": lambda random, n: np.eye(4)[random.integers(0, 4, (n, 7))].reshape(n, -1),
    "derived": body_sizes,
    "symptoms": symptoms,
    "missing panel": missing_panel,
    "questionnaire": questionnaire,
}


def classes(values):
    return Outcomes.of(BINARY, values)


def units_of(frame, **options):
    return load_table(frame, RunConfig.parse({"target": "outcome", **options}))[0].outcomes.units


@pytest.mark.parametrize("n", [100, 1000, 20_000])
@pytest.mark.parametrize("kind", TABLES)
def test_chance_ties_are_not_copies(kind, n):
    for seed in range(3):
        random = np.random.default_rng(seed)
        values = TABLES[kind](random, n)
        assert len(set(record_ids(pd.DataFrame(values), classes(random.integers(0, 2, n))))) == n
        assert not rows_among(values[: n // 4], values[n // 4 :]).any()


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("how", ["stacked twice", "class stacked", "class drawn"])
def test_upsampled_rows_stay_with_their_original(kind, how):
    random = np.random.default_rng(0)
    rows = np.arange(600)
    added = {"stacked twice": rows, "class stacked": np.tile(rows[:20], 29), "class drawn": random.choice(20, 560)}[how]
    source = np.append(rows, added)
    records = record_ids(pd.DataFrame(TABLES[kind](random, 600)[source]), classes(source < 20))
    assert np.mean(records[600:] == records[added]) > 0.97


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 200))
def test_any_number_of_copies_is_found_behind_fresh_numbers(seed, n_copied, factor):
    random = np.random.default_rng(seed)
    source = random.permutation(np.append(np.arange(150), np.tile(np.arange(n_copied), factor)))
    values = random.normal(size=(150, 6)).round(2)
    values[:, 0][random.random(150) < 0.3] = np.nan
    frame = pd.DataFrame(values[source]).add_prefix("x").assign(outcome=source % 2)
    frame["row"] = np.arange(len(frame))
    frame["ticket"] = random.choice(10**8, len(frame), replace=False)
    units = units_of(frame)
    assert len(set(units)) == len(set(zip(units, source, strict=True))) == 150


def test_a_table_of_categories_has_copies_only_once_it_is_upsampled():
    cattle = synthetic_cattle()
    assert len(set(units_of(cattle))) == len(cattle)
    added = cattle[cattle.outcome == "dead"].sample(600, replace=True, random_state=0)
    units = units_of(pd.concat([cattle, added], ignore_index=True))
    assert np.mean(units[len(cattle) :] == units[added.index]) > 0.95


def test_unchanged_visits_do_not_chain_patients_but_a_renumbered_patient_is_joined():
    random = np.random.default_rng(0)
    patient = np.arange(2000) // 4
    coarse = pd.DataFrame(random.normal(size=(500, 2)).round(1)[patient]).add_prefix("x")
    assert len(set(units_of(coarse.assign(patient=patient, outcome=patient % 2), group="patient"))) == 500
    fine = pd.DataFrame(random.normal(size=(2000, 4))).add_prefix("x").assign(patient=patient, outcome=patient % 2)
    renumbered = fine.head(40).assign(patient=lambda frame: frame.patient + 9000)
    assert len(set(units_of(pd.concat([fine, renumbered], ignore_index=True), group="patient"))) == 500


def test_test_rows_are_found_among_upsampled_training_rows():
    values = np.random.default_rng(0).normal(size=(400, 5)).round(1)
    training = np.concatenate([values[:300], np.tile(values[:5], (80, 1))])
    assert rows_among(values[[0, 0, 1, 200, *range(300, 400)]], training).tolist() == [True] * 4 + [False] * 100


STAMPS = {
    "letter": lambda random, n: random.choice(list("abcdefgh"), n),
    "half": lambda random, n: random.integers(0, 2, n),
    "loaded": lambda random, n: pd.Timestamp("2024") + pd.to_timedelta(random.integers(0, 5000, n), "s"),
    "draw": lambda random, n: random.random(n),
}


def upsampled_noise(stamps):
    """The table, and each row's record. Its 30 events were drawn again until they were half of the rows."""
    random = np.random.default_rng(0)
    source = random.permutation(np.append(np.arange(600), random.choice(30, 540)))
    frame = pd.DataFrame(random.normal(size=(600, 6)).round(1)[source]).add_prefix("x").assign(outcome=source < 30)
    return frame.assign(**{name: STAMPS[name](random, len(frame)) for name in stamps}), source


@pytest.mark.parametrize("stamps", [*([name] for name in STAMPS), ["letter", "loaded"], ["letter", "loaded", "draw"]])
def test_copies_are_found_behind_columns_that_were_filled_in_later(stamps):
    frame, source = upsampled_noise(stamps)
    units = units_of(frame)
    assert len(set(units)) == len(set(zip(units, source, strict=True))) == 600


@pytest.mark.parametrize("kind", ["three coarse", "correlated", "categories", "one-hot", "derived", "questionnaire"])
@pytest.mark.parametrize("stamp", ["letter", "draw"])
def test_stamped_copies_are_found_in_coarse_tables(kind, stamp):
    random = np.random.default_rng(0)
    added = random.choice(20, 560)
    source = np.append(np.arange(600), added)
    frame = pd.DataFrame(TABLES[kind](random, 600)[source]).assign(stamp=STAMPS[stamp](random, len(source)))
    records = record_ids(frame, classes(source < 20))
    assert np.mean(records[600:] == records[added]) > 0.97


@pytest.mark.parametrize("kind", TABLES)
def test_chance_ties_are_not_copies_where_the_columns_decide_the_outcome(kind):
    for seed in range(3):
        random = np.random.default_rng(seed)
        values = TABLES[kind](random, 1000)
        score = np.nan_to_num(values) @ random.normal(size=values.shape[1])
        frame = pd.DataFrame(values).assign(other=random.normal(size=1000))
        assert len(set(record_ids(frame, classes(score > np.median(score))))) == 1000


def test_one_mixture_at_several_ages_is_not_a_copy():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(100, 5)).round(2).repeat(4, axis=0)).add_prefix("x")
    assert len(set(units_of(frame.assign(age=[3, 7, 28, 90] * 100, outcome=random.normal(size=400))))) == 400


def test_stamped_copies_of_training_rows_are_found_in_a_test_file():
    frame, source = upsampled_noise(["draw"])
    values = frame.drop(columns="outcome").to_numpy()
    is_shared = rows_among(values[900:], values[:900], classes(source[:900] < 30))
    assert is_shared.tolist() == np.isin(source[900:], source[:900]).tolist()
