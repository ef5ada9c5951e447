"""AutoPrognosis's risks for one split of survival.py. Run it with a Python that has AutoPrognosis.

It also needs xgbse. Its default study allows each of seven estimators half an hour, so this is one short round with
three of them. Set N_OPT_JOBS=1, since the CPU time of other processes is not counted.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autoprognosis.studies.risk_estimation import RiskEstimationStudy

# It takes only whole horizons, so time is counted in finer units.
TICKS = 100


def write_risks(split: Path) -> None:
    train = pd.read_csv(split / "train.csv")
    rows = pd.concat([train, pd.read_csv(split / "test.csv")], ignore_index=True).drop(columns=["time", "event"])
    horizons = [round(TICKS * each) for each in json.loads((split / "horizons.json").read_text())]
    x = pd.get_dummies(rows, dtype=float, drop_first=True)
    x = x.fillna(x.iloc[: len(train)].median())
    started = time.process_time()
    with tempfile.TemporaryDirectory() as workspace:
        study = RiskEstimationStudy(
            x.iloc[: len(train)].assign(time=TICKS * train.time, event=train.event),
            target="event",
            time_to_event="time",
            time_horizons=horizons,
            risk_estimators=["cox_ph", "weibull_aft", "survival_xgboost"],
            num_iter=3,
            num_study_iter=1,
            num_ensemble_iter=3,
            timeout=10,
            n_folds_cv=3,
            score_threshold=0,
            workspace=Path(workspace),
        )
        risks = np.asarray(study.fit().predict(x.iloc[len(train) :], horizons), float).T
    np.savez(split / "autoprognosis.npz", risks=risks, seconds=time.process_time() - started)


if __name__ == "__main__":
    write_risks(Path(sys.argv[1]))
