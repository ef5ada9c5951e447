import numpy as np
import pandas as pd
import pytest
from tables import QUICK, fit, patients, prepare

import tabtrial
from tabtrial.config import RunConfig
from tabtrial.data.profile import summary_by_outcome
from tabtrial.data.subjects import subjects_by_name
from tabtrial.data.table import load_table
from tabtrial.evaluation.subgroups import subgroup_rows
from tabtrial.tasks.curves import equal_bins, histogram

PATIENT = np.arange(360) // 6


def table_of(frame, **options):
    return load_table(frame, RunConfig.parse({"target": "outcome", **options}))[0]


def visits():
    """60 patients, of whom one alone lives in Xanadu, has a rare word in the notes, and has a lead level."""
    random = np.random.default_rng(0)
    is_exposed = PATIENT == 7
    return patients(360).assign(
        patient_id=[f"MRN{number:04}" for number in PATIENT],
        called=[f"Ottoline{number}" for number in PATIENT],
        town=np.where(is_exposed, "Xanadu", random.choice(["Leeds", "York"], 60)[PATIENT]),
        notes=[f"seen on day {day} with {'kuru' if rare else 'cough'}" for day, rare in enumerate(is_exposed)],
        lead=np.where(is_exposed, 73519.25, np.nan),
    )


@pytest.mark.parametrize("options", [{"group": "patient_id"}, {"drop": "patient_id"}, {}])
def test_nothing_about_one_patient_reaches_the_store(folder, options):
    result = tabtrial.run(visits(), "outcome", subgroups="town", test_size=0.2, **QUICK, **options)
    if options.get("group"):
        tabtrial.evaluate(
            result.model_uri, visits().assign(age=lambda f: f.age + 1), subgroups="town,called,patient_id"
        )
        tabtrial.features(visits(), "outcome", repeats=1, outer_folds=2, jobs=1, quiet=True, **options)
    files = [path for path in [*(folder / "mlruns").rglob("*"), *folder.glob("*.db*")] if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files).lower()
    assert b"leeds" in stored
    for secret in (b"mrn00", b"ottoline", b"xanadu", b"kuru", b"73519.2", b"7.352e+04", np.float64(73519.25).tobytes()):
        assert secret.lower() not in stored


@pytest.mark.parametrize("n_patients", [4, 15, 60])
def test_a_column_that_renames_the_group_is_an_identifier_but_a_baseline_measurement_is_not(n_patients):
    random = np.random.default_rng(1)
    patient = np.arange(360) % n_patients
    frame = patients(360).assign(
        who=patient,
        label=np.where(random.random(360) < 0.1, None, [f"p{number}" for number in patient]),
        locker=random.choice(10**6, n_patients)[patient],
        seat=random.permutation(n_patients)[patient] / 10,
        born=(pd.Timestamp("1950") + pd.to_timedelta(random.choice(9000, n_patients), "D"))[patient],
        height=random.normal(170, 9, n_patients)[patient],
        sex=patient % 2,
    )
    ignored = table_of(frame, group="who").ignored
    assert ignored == {"who": "the group column"} | dict.fromkeys(["label", "locker", "seat", "born"], "identifier")
    for name in ignored:
        with pytest.raises(tabtrial.InputError, match="identifiers"):
            table_of(frame, group="who", subgroups=name)


@pytest.mark.parametrize("options", [{}, {"drop": "patient_id"}, {"allow": "patient_id"}])
@pytest.mark.parametrize("n_patients", [3, 30])
def test_subgroups_cannot_name_an_identifier_however_it_is_used(options, n_patients):
    with pytest.raises(tabtrial.InputError, match="identifiers"):
        table_of(patients().assign(patient_id=np.arange(300) % n_patients), subgroups="patient_id", **options)


def test_subjects_are_patients_and_not_their_hospitals_or_doctors():
    frame = patients(360).assign(hospital=PATIENT % 4, doctor_id=np.random.default_rng(0).integers(0, 30, 360))
    by_hospital = table_of(frame.drop(columns="doctor_id"), group="hospital")
    assert len(set(by_hospital.outcomes.subjects)) == 360
    assert "east" in summary_by_outcome(by_hospital, ["ward"]).to_string()
    frame["patient_id"] = PATIENT
    for options in ({"group": "hospital"}, {"drop": "patient_id"}, {"allow": "patient_id"}):
        assert len(set(table_of(frame, **options).outcomes.subjects)) == 60
    assert len(set(subjects_by_name(frame, "hospital"))) == 60
    assert len(set(table_of(patients(360).assign(patient_id=PATIENT % 4), group="patient_id").outcomes.subjects)) == 4


def test_the_table_by_outcome_gives_no_subject_away_by_subtraction():
    frame = patients(360).assign(patient_id=PATIENT, hiv=PATIENT == 3)
    frame["outcome"] = np.where(PATIENT == 9, "dead", frame.outcome)
    summary = summary_by_outcome(table_of(frame, group="patient_id"), ["age", "hiv"])
    assert len(summary.filter(like="outcome =").columns) == 1
    assert "outcome = dead" not in summary
    assert summary["Statistic or level"].tolist()[-1] == "distinct values"


def test_bins_and_subgroups_count_subjects():
    values = PATIENT + 0.0
    assert all(len(set(PATIENT[rows])) >= 5 for rows in equal_bins(values, PATIENT, 30, 5))
    assert histogram(np.where(PATIENT == 0, 3.5, 0.5), PATIENT, np.arange(5)).tolist() == [90] * 4
    outcomes = table_of(patients(360).assign(patient_id=PATIENT), group="patient_id").outcomes
    levels = pd.Series(np.where(PATIENT < 4, "rare", "usual"), dtype="category")
    assert set(subgroup_rows("diet", levels, outcomes)) == {"usual", "(other levels)"}


def test_the_background_and_the_drift_edges_hold_no_subjects_own_value():
    weights = np.random.default_rng(0).normal(70, 9, 60)
    model = fit(patients(360).assign(patient_id=PATIENT, weight=weights[PATIENT]), group="patient_id")
    stored = [*model.predictor.background.centroids[:, -1], *model.drift_reference["weight"]["edges"]]
    assert np.abs(np.subtract.outer(stored, weights)).min() > 1e-6
    assert np.sort(weights)[1] < min(stored) <= max(stored) < np.sort(weights)[-2]


@pytest.mark.parametrize("view", ["quantile", "pieces"])
def test_preprocessing_stores_no_subjects_own_value(view):
    weights = np.random.default_rng(0).normal(70, 9, 60)
    frame = pd.DataFrame({"patient_id": PATIENT, "weight": weights[PATIENT], "outcome": PATIENT % 2})
    dataset = prepare(frame, group="patient_id").dataset
    assert not np.isin(dataset.view(view, 0).curves.knots, dataset.x).any()


@pytest.mark.parametrize("name", ["name", "Nachname", "Patientin", "initials", "pt", "Prénom", "kto"])
def test_repeated_names_are_the_subjects_where_there_is_no_number(name):
    patient = np.arange(200) // 8
    frame = patients(200).assign(**{name: [f"Zq{chr(97 + number)}x" for number in patient]})
    table = table_of(frame)
    assert table.ignored == {name: "repeated identifier"}
    assert len(set(table.outcomes.subjects)) == len(set(subjects_by_name(frame, None))) == 25


def test_a_dropped_number_under_any_name_still_marks_the_subjects():
    table = table_of(patients(360).assign(lfd=PATIENT + 1000), drop="lfd")
    assert len(set(table.outcomes.subjects)) == 60


@pytest.mark.parametrize("name", ["study_id", "hospital_number", "clinic_no", "trial_code"])
@pytest.mark.parametrize("n_patients", [8, 30])
def test_a_number_that_a_place_gave_out_is_a_subjects(name, n_patients):
    patient = np.arange(360) % n_patients
    frame = patients(360).assign(**{name: [f"S{number}" for number in patient]}, sex=patient % 2)
    assert len(set(table_of(frame, group=name).outcomes.subjects)) == n_patients
    assert len(set(subjects_by_name(frame, name))) == n_patients


@pytest.mark.parametrize(("name", "n_places"), [("hospital_id", 4), ("study", 12), ("site_id", 30), ("herd", 30)])
def test_a_place_is_not_a_subject(name, n_places):
    frame = patients(360).assign(**{name: np.arange(360) % n_places})
    assert len(set(table_of(frame, group=name).outcomes.subjects)) == 360


def test_years_are_summarised_without_a_thousands_mark():
    table = table_of(patients(360).assign(year=1984 + PATIENT % 5))
    assert summary_by_outcome(table, ["year"])["All"].tolist()[-1] == "1986 [1985 to 1987]"
