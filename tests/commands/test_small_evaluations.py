"""What an evaluation of very few rows leaves in the store."""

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
