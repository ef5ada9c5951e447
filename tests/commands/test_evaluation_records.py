"""What an evaluation may not log or say."""

import mlflow
from sklearn.linear_model import LogisticRegression
from tables import QUICK, patients

import tabtrial
from tabtrial.tracking.store import Store


def test_no_digest_of_a_few_rows_is_logged(folder):
    tabtrial.run(patients(200), target="outcome", test_size=0.3, **QUICK)
    for n_rows, has_digest in {4: False, 40: True}.items():
        evaluation = tabtrial.evaluate("table", patients(n_rows, seed=1))
        run = Store().client.get_run(evaluation["run_id"])
        assert ("data_fingerprint" in run.data.params) == has_digest
        assert bool(run.inputs.dataset_inputs) == has_digest


def test_rare_levels_are_not_blamed_on_the_unknown_training_of_another_tools_model(folder):
    rows = patients(200)
    rows.loc[:1, "ward"] = ["annex", "tent"]
    mlflow.sklearn.save_model(
        LogisticRegression().fit(rows[["age"]], rows.outcome),
        str(folder / "model"),
        pip_requirements=[],
        serialization_format="cloudpickle",
    )
    client = Store(create=True).client
    client.create_registered_model("table")
    client.create_model_version("table", str(folder / "model"))
    cautions = tabtrial.evaluate("models:/table/1", rows, target="outcome")["cautions"]
    assert [caution for caution in cautions if "ward" in caution] == []
