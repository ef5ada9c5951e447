"""Write scikit-survival's scores of seeded synthetic risks. Run it where that library is installed."""

import json
from pathlib import Path

import numpy as np
import sksurv
from sksurv.metrics import brier_score, concordance_index_ipcw, cumulative_dynamic_auc
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv

N_ROWS = 120
HORIZONS = np.array([0.5, 1.0, 2.0])

random = np.random.default_rng(0)
rate = np.exp(random.normal(-1, 0.8, N_ROWS))
until = np.array([random.exponential(3, N_ROWS), random.exponential(1 / rate)]).round(6)
times = until.min(axis=0)
endings = until.argmin(axis=0)
# Rounded, so that some risks are tied.
risks = (1 - np.exp(-rate * np.exp(random.normal(0, 0.4, (3, N_ROWS))) * HORIZONS[:, None])).round(2)
y = Surv.from_arrays(endings > 0, times)
curve_times, survival = kaplan_meier_estimator(endings > 0, times)
kinds = endings * random.integers(1, 3, N_ROWS)
incidence_times, incidence = cumulative_incidence_competing_risks(kinds, times)
reference = {
    "version": sksurv.__version__,
    "times": times.tolist(),
    "endings": endings.tolist(),
    "risks": risks.tolist(),
    "brier": brier_score(y, y, 1 - risks.T, HORIZONS)[1].tolist(),
    "time_auc": cumulative_dynamic_auc(y, y, risks.T, HORIZONS)[0].tolist(),
    "uno_c": [concordance_index_ipcw(y, y, risk, tau)[0] for risk, tau in zip(risks, HORIZONS, strict=True)],
    "kaplan_meier": (1 - survival[np.searchsorted(curve_times, HORIZONS, "right") - 1]).tolist(),
    "kinds": kinds.tolist(),
    "aalen_johansen": incidence[1, np.searchsorted(incidence_times, HORIZONS, "right") - 1].tolist(),
}
Path(__file__).with_name("survival_reference.json").write_text(json.dumps(reference) + "\n")
