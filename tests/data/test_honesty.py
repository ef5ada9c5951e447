import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import QUICK, fit, patients, prepare

import tabtrial
from tabtrial.config import RunConfig
from tabtrial.data.builtin import synthetic_cattle
from tabtrial.data.serials import are_handed_out
from tabtrial.data.table import load_table
from tabtrial.evaluation.assessment import CONSTANT, paired_gain
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.evaluation.splits import Splitter
from tabtrial.families.support.resampling import RESAMPLINGS, resample
from tabtrial.metrics import choose_metric
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes


def table_of(frame, **options):
    return load_table(frame, RunConfig.parse({"target": "outcome", **options}))[0]


def classes(values, units=None):
    task = table_of(patients(task="multiclass" if values.max() > 1 else "binary")).outcomes.task
    return Outcomes.of(task, values, units)


def blocking(frame, **options):
    findings = tabtrial.inspect(frame, "outcome", **options)["findings"]
    return {(finding["code"], finding["column"]) for finding in findings if finding["severity"] == "blocks_promotion"}


def test_identifiers_are_left_out_but_measurements_are_not():
    random = np.random.default_rng(0)
    frame = patients().assign(
        counter=range(300),
        MRN=random.permutation(10**6)[:300],
        ref=[f"A{n:x}" for n in random.permutation(300)],
        income=random.permutation(10**5)[:300],
        lipid=random.integers(0, 40, 300),
    )
    assert table_of(frame).ignored == {"counter": "row number", "MRN": "identifier", "ref": "identifier"}
    assert "counter" in table_of(frame, allow="counter").features


def test_leaks_are_named_and_strong_markers_pass():
    frame, random = patients(1000), np.random.default_rng(0)
    is_ill = frame.outcome == "ill"
    frame["treated"] = is_ill ^ (random.random(1000) < 0.01)
    frame["days_in_care"] = np.where(is_ill, random.gamma(3, 3, 1000), np.nan)
    frame["hormone"] = np.exp(3.8 * is_ill + random.normal(size=1000))
    assert blocking(frame) == {("leak", "treated"), ("leak", "days_in_care")}
    assert blocking(frame, allow="treated", drop="days_in_care") == set()
    numeric = patients(task="regression")
    assert blocking(numeric.assign(billed=np.exp(numeric.outcome / 10))) == {("leak", "billed")}


def test_being_blank_for_most_of_an_outcome_is_a_leak():
    random = np.random.default_rng(0)
    frame = patients(1000).assign(outcome=np.arange(1000) < 60)
    is_telling = random.random(1000) < np.where(frame.outcome, 0.88, 0.03)
    frame["discharge_weight"] = np.where(is_telling, np.nan, random.normal(70, 9, 1000))
    frame["pathologist"] = np.where(is_telling, random.choice(["a", "b"], 1000), None)
    frame["lactate"] = np.where(random.random(1000) < np.where(frame.outcome, 0.9, 0.4), random.random(1000), np.nan)
    assert blocking(frame) == {("leak", "discharge_weight"), ("leak", "pathologist")}


def test_repeated_identifier_calls_for_a_group():
    frame = patients().assign(patient=np.arange(300) // 3 * 7)
    assert blocking(frame) == {("repeated_identifier", "patient")}
    assert blocking(frame, group="patient") == set()


def test_leaky_model_is_registered_but_not_promoted_until_allowed(folder):
    frame = patients().assign(therapy=lambda frame: frame.outcome.map({"ill": "drug", "well": "rest"}))
    result = tabtrial.run(frame, "outcome", **QUICK)
    assert (result.version, result.promoted) == (1, False)
    assert "CAUTION: 'therapy' alone gives the target away" in repr(result)
    assert "therapy&#39; alone gives" in (folder / result.report).read_text().partition("</section>")[0]
    assert not tabtrial.promote("table", 1)["promoted"]
    assert tabtrial.run(frame, "outcome", allow="therapy", **QUICK).promoted


def test_copies_are_one_unit_but_chance_twins_are_not():
    units = table_of(pd.concat([patients(100)] * 2).assign(id=range(200))).outcomes.units
    assert (units[:100] == units[100:]).all()
    assert len(set(units)) == 100
    assert len(set(table_of(synthetic_cattle()).outcomes.units)) > 1030


def test_rows_without_a_target_are_counted():
    frame = patients(50)
    frame.loc[:2, "outcome"] = None
    found = tabtrial.inspect(frame, "outcome")
    assert found["rows"] == 47
    assert "Left out 3 rows without a target" in found["findings"][0]["message"]


@given(st.integers(0, 1000), st.integers(60, 300), st.integers(1, 5), st.booleans())
def test_no_group_straddles_a_split_and_no_future_is_trained_on(seed, n, size, is_timed):
    random = np.random.default_rng(seed)
    units, y = random.permutation(n) // size, random.integers(0, 3, n)
    times = units + 3 * random.random(n) if is_timed else None
    splitter = Splitter(classes(y, units), times, seed)
    train, test = splitter.hold_out(0.2)
    for ours, theirs in [(train, test), *((train[a], train[b]) for a, b in splitter.folds(train, 4))]:
        assert not set(units[ours]) & set(units[theirs])
        assert not is_timed or times[ours].max() < times[theirs].min()
    assert is_timed or len(train) + len(test) == n


@given(st.integers(0, 1000), st.integers(40, 200), st.integers(0, 100))
def test_appended_rows_leave_old_rows_on_their_side(seed, n_old, n_new):
    y = np.random.default_rng(seed).integers(0, 2, n_old + n_new)
    _, old_test = Splitter(classes(y[:n_old]), seed=seed).hold_out(0.2)
    _, test = Splitter(classes(y), seed=seed + 1).hold_out(0.2, np.isin(np.arange(n_old), old_test))
    assert test[test < n_old].tolist() == old_test.tolist()
    assert abs(len(test) - 0.2 * len(y)) <= 2
    assert abs(y[test].sum() - 0.2 * y.sum()) <= 2


def test_preprocessing_ignores_the_validation_rows():
    dataset = prepare(patients().assign(clinic=[f"c{n % 50}" for n in range(300)])).dataset
    before, valid = dataset.view("standard", 0).curves, dataset.folds[0][1]
    dataset.x[valid, 0] = 1e6
    dataset.outcomes.values[valid] = 1 - dataset.outcomes.values[valid]
    dataset._views.clear()
    after = dataset.view("standard", 0).curves
    assert np.array_equal(before.knots, after.knots)
    assert np.array_equal(before.heights, after.heights)


def test_pure_noise_tests_at_chance_with_any_resampling():
    aucs, promoted = [], []
    for seed in range(36):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(300, 8))).add_prefix("x").assign(outcome=random.random(300) < 0.25)
        model = fit(
            frame[:120], models="logistic,decision_tree", ensembles="blend", trials=3, resampling=RESAMPLINGS[seed % 9]
        )
        values = model.predictor.schema.read(frame[120:])
        outcomes = Outcomes.of(task_of(model.predictor.target), frame.outcome[120:].to_numpy(int))
        ours = scorer_of(model.predictor, values, outcomes)
        constant = model.baselines.scorers(values, outcomes)[CONSTANT]
        aucs.append(ours.value(choose_metric("roc_auc", outcomes)))
        promoted.append(
            paired_gain(choose_metric("log_loss", outcomes), ours, constant, outcomes.units).is_beyond_chance
        )
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)
    # The gate lets one in ten through by design; more than 7 of 36 would happen in 2% of such trials.
    assert sum(promoted) <= 7


@pytest.mark.parametrize("name", RESAMPLINGS)
def test_probabilities_keep_the_real_prevalence(name):
    frame = patients(3600)
    frame = frame[(frame.outcome == "well") | (frame.index % 4 == 0)]
    predicted = fit(frame[:900], resampling=name, metric="balanced_accuracy").predictor.predict(frame[900:])
    is_ill = frame.outcome[900:] == "ill"
    assert predicted.probability_ill.mean() == pytest.approx(is_ill.mean(), abs=0.03)
    assert (predicted.prediction[is_ill] == "ill").mean() > 0.6


@pytest.mark.parametrize("name", RESAMPLINGS[1:])
@pytest.mark.parametrize("levels", [[0, 0, 0], [0, 4, 4], [4, 4, 4]])
def test_resampling_keeps_real_levels_and_tiny_classes(name, levels):
    random, levels = np.random.default_rng(0), np.array(levels)
    x = np.where(levels > 0, random.integers(0, 4, (85, 3)), random.normal(size=(85, 3))).astype(np.float32)
    x[::11, 0] = np.nan
    y = np.repeat([0, 1, 2, 3], [60, 20, 3, 2])
    result = resample(name, x, y, levels, 0)
    assert len(result.y) == len(result.positions) + len(result.synthetic)
    assert (result.y[: len(result.positions)] == y[result.positions]).all()
    assert set(result.y) == {0, 1, 2, 3}
    assert (result.y == 3).sum() == 2
    assert np.isin(np.nan_to_num(result.synthetic[:, levels > 0]), range(4)).all()
    if name in ("ros", "rus", "smote", "nearmiss"):
        assert len(set(np.bincount(result.y)[:3])) == 1


def test_test_file_rows_that_were_trained_on_are_not_scored(folder):
    train = patients()
    result = tabtrial.run(train, "outcome", test=pd.concat([patients(80, seed=1), train.head(20)]), **QUICK)
    assert result.rows == {"train": 300, "test": 80}
    assert "20 test rows are copies" in result.cautions[0]


def test_nested_scores_every_row_and_trains_on_all(folder):
    result = tabtrial.run(patients(90), "outcome", nested=3, **QUICK)
    assert result.rows == {"train": 90, "test": 90}
    assert 0.7 < result.test["roc_auc"] < 0.99
    assert "--nested" in tabtrial.run(patients(90), "outcome", name="plain", test_size=0.2, **QUICK).cautions[-1]


def test_stacked_visits_and_finer_groups_do_not_hide_a_patient():
    frame = patients().assign(patient_id=np.arange(300) % 100, admission=np.arange(300) % 200 * 3)
    assert blocking(frame) == blocking(frame, group="admission") == {("repeated_identifier", "patient_id")}
    with pytest.raises(tabtrial.InputError, match="identifiers"):
        table_of(frame, subgroups="patient_id")


def test_a_word_in_free_text_can_be_a_leak():
    frame = patients()
    notes = [f"seen on day {n} and {'died' if outcome == 'ill' else 'left'}" for n, outcome in enumerate(frame.outcome)]
    assert blocking(frame.assign(notes=notes)) == {("leak", "notes")}


def test_noise_cannot_win_the_gate_on_recall_and_known_patients_are_not_new(folder):
    noise = patients(600).assign(outcome=np.random.default_rng(1).random(600) < 0.3, patient_id=np.arange(600) // 2)
    result = tabtrial.run(noise, "outcome", group="patient_id", metric="recall", test_size=0.2, **QUICK)
    assert "gain in balanced_accuracy" in result.reason
    assert not result.promoted
    visits = pd.concat([noise, noise.assign(age=noise.age + 1)])
    assert tabtrial.evaluate(result.model_uri, visits)["rows"] == 2 * result.rows["test"]
    with pytest.raises(tabtrial.InputError, match="would test nothing"):
        tabtrial.run(noise[::2], "outcome", test=noise[1::2], **QUICK)


def test_groups_with_a_fine_category_and_cells_that_are_lists():
    frame = patients().assign(
        herd=np.arange(300) // 3, vet=[f"v{n % 50}" for n in range(300)], tags=[["a"], ["b"]] * 150
    )
    assert fit(frame, group="herd").winner.record.metrics["cv_roc_auc"] > 0.75


def test_two_test_rows_promote_nothing(folder):
    assert not tabtrial.run(patients(12), "outcome", **QUICK | {"folds": None}).promoted


def test_test_file_in_another_convention_is_scored_and_reproduced(folder):
    seen = pd.Series(pd.date_range("2020-01-01", periods=300))
    patients().assign(seen=seen.sample(frac=1, random_state=0).to_numpy()).to_csv("train.csv", index=False)
    patients(seed=1).assign(seen=seen).to_csv("test.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    result = tabtrial.run("train.csv", "outcome", test="test.csv", **QUICK)
    assert (result.promoted, result.rows["test"]) == (True, 300)


NUMBERINGS = {
    "from one": lambda random: np.arange(60) + 1,
    "from a thousand": lambda random: np.arange(60) + 1001,
    "two sites": lambda random: np.arange(60) % 30 + np.repeat([1001, 7001], 30),
    "scattered": lambda random: random.choice(10**7, 60, replace=False),
    "labels": lambda random: np.array([f"K{number:x}" for number in random.choice(10**5, 60, replace=False)]),
}


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("evidence", ["outcome", "baseline", "levels", "layout"])
def test_a_repeated_identifier_is_found_under_any_name(numbering, evidence):
    random = np.random.default_rng(0)
    patient = np.arange(300) // 5
    frame = patients().assign(zz=NUMBERINGS[numbering](random)[patient])
    if evidence == "outcome":
        frame["outcome"] = random.integers(0, 2, 60)[patient]
    if evidence == "baseline":
        frame["age"] = random.integers(20, 90, 60)[patient]
    if evidence == "levels":
        for name in ("marker", "dose", "urea", "albumin"):
            frame[name] = random.normal(0, 2, 60)[patient] + random.normal(size=300)
    if evidence != "layout":
        frame = frame.sample(frac=1, random_state=0)
    assert blocking(frame) == {("repeated_identifier", "zz")}
    assert blocking(frame, group="zz") == set()


@pytest.mark.parametrize("name", ["pat_no", "PatNr", "patnum", "ptid", "pt", "subj", "case", "hosp_no", "Fallnummer"])
def test_an_abbreviation_is_enough_where_the_numbers_agree(name):
    assert blocking(patients().assign(**{name: np.arange(300) % 12 + 1001})) == {("repeated_identifier", name)}


def ordinary_columns(random, n):
    age = random.normal(60, 13, n).round()
    postcode = random.integers(0, 60, n)
    diagnosis = random.zipf(1.4, n) % 40
    hour = random.integers(0, 24, n)
    frame = pd.DataFrame(
        {
            "age": age,
            "edad": random.integers(18, 90, n),
            "band": age // 10,
            "born": 2020 - age,
            "dose": random.integers(1, 30, n) * 25,
            "pt": random.normal(13, 2, n).round(),
            "sodium": random.normal(140, 4, n).round(),
            "platelets": random.lognormal(5.5, 0.3, n).round(),
            "postcode": postcode + 10115,
            "deprivation": random.normal(size=60)[postcode],
            "ward": [f"W{number}" for number in random.integers(0, 20, n)],
            "diagnosis": [f"D{number}" for number in diagnosis],
            "chapter": [f"C{number // 5}" for number in diagnosis],
            "stunde": hour,
            "shift": hour // 8,
        }
    )
    return frame.assign(outcome=(age - 60) / 6 + random.normal(size=40)[diagnosis] + random.logistic(size=n) > 0)


@pytest.mark.parametrize("n", [100, 400, 2000])
@pytest.mark.parametrize("order", ["age", "edad", "dose", "pt", "sodium", "postcode", "ward", "diagnosis", "outcome"])
def test_ordinary_columns_are_not_identifiers_however_the_table_is_sorted(n, order):
    assert table_of(ordinary_columns(np.random.default_rng(n), n).sort_values(order)).ignored == {}


@pytest.mark.parametrize("options", [{}, {"group": "zz"}])
def test_a_patients_traits_are_not_identifiers(options):
    random = np.random.default_rng(0)
    frame = ordinary_columns(random, 80).assign(
        zz=np.arange(80) + 500, birthweight=random.normal(3300, 500, 80).round()
    )
    frame["plt0"] = random.choice(np.unique(random.lognormal(7, 0.4, 200).round()), 80, replace=False)
    visits = frame.loc[frame.index.repeat(4)].reset_index(drop=True)
    assert set(table_of(visits.assign(urea=random.normal(size=320)), **options).ignored) == {"zz"}


def test_a_blood_pressure_names_nobody():
    random = np.random.default_rng(0)
    table = table_of(
        patients().assign(bp=[f"{random.integers(100, 190)}/{random.integers(50, 99)}" for _ in range(300)])
    )
    assert (table.ignored, table.identifiers) == ({"bp": "pairs of numbers"}, [])


@pytest.mark.parametrize(("n", "is_sorted"), [(200, True), (1500, True), (1500, False)])
def test_respondent_numbers_with_gaps_are_left_out_under_any_name(n, is_sorted):
    numbers = np.random.default_rng(n).choice(np.arange(200, 25_000), n, replace=False)
    frame = patients(n).assign(zz=np.sort(numbers) if is_sorted else numbers)
    assert table_of(frame).ignored == {"zz": "row number"}
    assert table_of(frame.rename(columns={"zz": "id"})).ignored == {"id": "identifier"}


@pytest.mark.parametrize("n", [60, 300, 3000])
@pytest.mark.parametrize("median", [300, 30_000, 3_000_000])
def test_a_whole_measurement_is_kept_though_the_table_is_sorted_by_it(n, median):
    measured = np.random.default_rng(n).lognormal(np.log(median), 1, n).round()
    assert table_of(patients(n).assign(zz=np.sort(measured))).ignored == {}


@pytest.mark.parametrize("shares_outcome", [False, True])
def test_a_code_that_fixes_a_measurement_blocks_only_if_its_many_rows_share_their_outcomes(shares_outcome):
    random = np.random.default_rng(0)
    sizes = random.permutation(np.geomspace(1, 60, 50))
    state = random.choice(50, 1500, p=sizes / sizes.sum())
    frame = patients(1500).assign(zz=state + 1, tax=random.normal(1, 0.2, 50)[state])
    if shares_outcome:
        frame["outcome"] = (random.random(1500) < random.choice([0.1, 0.9], 50)[state]).astype(int)
    assert (("repeated_identifier", "zz") in blocking(frame)) == shares_outcome


def test_households_of_very_uneven_size_are_found_where_they_lie_together_and_choose_alike():
    random = np.random.default_rng(0)
    household = np.repeat(np.arange(100), np.ceil(random.lognormal(1.8, 1.2, 100)).astype(int))
    is_ill = random.random(len(household)) < random.choice([0.15, 0.85], 100)[household]
    frame = patients(len(household)).assign(zz=household + 1, outcome=is_ill.astype(int))
    assert blocking(frame) == {("repeated_identifier", "zz")}


def test_numbers_that_lie_together_out_of_order_are_no_sorted_measurement():
    numbers = np.random.default_rng(0).permutation([*range(5, 63), 223, 400])
    assert blocking(patients().assign(zz=np.repeat(numbers, 5))) == {("repeated_identifier", "zz")}


@pytest.mark.parametrize("options", [{}, {"group": "zz"}])
def test_a_shared_schedule_of_visits_makes_no_copies(options):
    random = np.random.default_rng(0)
    visit = np.tile(np.arange(9), 26)
    boy = np.repeat(np.arange(26), 9)
    age = (11 + visit * 0.2533 + 0.0027 * (random.random(234) < 0.1)).round(4)
    height = 80 + 6 * age + random.normal(0, 8, 26)[boy]
    table = table_of(pd.DataFrame({"zz": boy + 1, "age": age, "occasion": visit + 1, "outcome": height}), **options)
    assert set(table.ignored) == {"zz"}
    assert "copies" not in {finding.code for finding in table.findings}


def test_a_life_tables_ages_are_no_row_numbers():
    assert table_of(patients().assign(age=np.tile(np.arange(100), 3))).ignored == {}


@pytest.mark.parametrize("numbering", ["B{:02}".format, int], ids=["text", "number"])
@pytest.mark.parametrize("is_panel", [True, False])
def test_a_subject_seen_once_at_each_visit_is_found_in_any_order(numbering, is_panel):
    random = np.random.default_rng(0)
    frame = pd.DataFrame([(numbering(cow), week) for cow in range(70) for week in range(6)], columns=["vache", "week"])
    frame = frame.assign(protein=random.normal(size=len(frame))).sample(frac=0.9, random_state=0)
    if not is_panel:
        frame["week"] = random.permutation(frame.week)
    table, _ = load_table(frame, RunConfig(target="protein"))
    assert table.ignored == ({"vache": "repeated identifier"} if is_panel else {})


@pytest.mark.parametrize("n_stacked", [2, 3])
@pytest.mark.parametrize("are_the_same", [True, False])
def test_a_count_that_starts_again_is_an_identifier_if_it_counts_the_same_subjects(n_stacked, are_the_same):
    def visit(number):
        age, parity = np.random.default_rng(0 if are_the_same else number).integers(1, 12, (2, 60))
        protein = np.random.default_rng(100 + number).normal(size=60)
        return pd.DataFrame({"vache": range(1, 61), "visit": number, "age": age, "parity": parity, "protein": protein})

    frame = pd.concat(map(visit, range(n_stacked)), ignore_index=True)
    table, _ = load_table(frame, RunConfig(target="protein"))
    assert table.ignored == {"vache": "repeated identifier" if are_the_same else "row number"}


def test_a_count_that_starts_again_needs_no_likeness_if_its_name_mentions_a_subject():
    visits = pd.DataFrame({"patient_seq": np.tile(np.arange(1, 61), 3), "visit": np.repeat(range(3), 60)})
    table, _ = load_table(visits.assign(protein=np.random.default_rng(0).normal(size=180)), RunConfig(target="protein"))
    assert table.ignored == {"patient_seq": "repeated identifier"}


def test_subjects_are_found_though_a_few_have_most_of_the_visits():
    random = np.random.default_rng(0)
    numbers = random.choice(np.arange(100_000, 999_999), 80, replace=False)
    visits = [(cow, week) for place, cow in enumerate(numbers) for week in range(1 if place % 4 else 19)]
    frame = pd.DataFrame(visits, columns=["ref", "week"]).assign(protein=random.normal(size=len(visits)))
    table, _ = load_table(frame.sample(frac=1, random_state=0), RunConfig(target="protein"))
    assert table.ignored == {"ref": "repeated identifier"}


@pytest.mark.parametrize("first", [1, 2, 11, 50, 100, 5000])
@pytest.mark.parametrize("step", [1, 2])
def test_patient_numbers_are_found_wherever_they_start(first, step):
    random = np.random.default_rng(0)
    cows = pd.DataFrame({"vache": first + step * np.arange(40), "ill": random.random(40) < 0.5})
    visits = pd.concat([cows.assign(week=week, protein=random.normal(size=40)) for week in range(5)])
    table, _ = load_table(visits.reset_index(drop=True), RunConfig(target="ill"))
    assert table.ignored == {"vache": "repeated identifier"}


def test_a_few_patients_numbers_look_handed_out_but_measurements_do_not():
    random = np.random.default_rng(0)
    samples = [np.repeat(random.choice(300, 40, replace=False), random.integers(1, 9, 40)) for _ in range(300)]
    assert np.mean([are_handed_out("zz", random.permutation(numbers)) for numbers in samples]) > 0.97
    assert not any(are_handed_out("zz", random.normal(300, 40, 300).round()) for _ in range(300))


@pytest.mark.parametrize("n", [60, 600, 6000])
def test_a_mistyped_outcome_is_pointed_out_and_an_ordinary_tail_is_not(n):
    def warnings(values):
        table, _ = load_table(pd.DataFrame({"x": np.sin(np.arange(n)), "ldl": values}), RunConfig(target="ldl"))
        return [finding.message for finding in table.findings if finding.code == "wild_outcomes"]

    for seed in range(10):
        values = np.random.default_rng(seed).lognormal(4.5, 0.5, n).round(2)
        assert not warnings(values)
        values[7] = 13682
        (message,) = warnings(values)
        assert "1 row far beyond all others: row 8." in message
