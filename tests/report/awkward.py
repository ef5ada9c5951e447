"""Tables whose names are as hard to draw as they can be: long, alike until their ends, wide, and many."""

import numpy as np
import pandas as pd
from tables import patients

STEM = "Malignant neoplasm of the upper lobe of the bronchus or lung, stage"
CLASSES = [
    *(f"{STEM} {stage}" for stage in ("IA", "IB", "IIA", "IIB", "IIIA", "IIIB", "IV")),
    "慢性閉塞性肺疾患の急性増悪による入院治療が必要な状態",
    "Хроническая обструктивная болезнь лёгких",
    "WWWWMMMMWWWWMMMMWWWWMMMMWWWWMMMMWWWWMMMM",
    "<b>asthma</b> & 病",
    "flu",
    "healthy",
    "other",
]
SITE = "hospital_or_outpatient_clinic_where_the_patient_was_first_seen"
SITES = [
    *(f"University Hospital of the Northern Metropolitan Region, ward {ward}" for ward in "ABCDEF"),
    "東京大学医学部附属病院呼吸器内科外来診療部門",
    "home",
]
MARKER = "Serum concentration of N-terminal pro-B-type natriuretic peptide at admission (µg/l)"
TARGET = "outcome as adjudicated by the independent clinical endpoints committee"
LABELS = {"ill": "readmitted to any hospital within thirty days of discharge", "well": "not readmitted"}


def awkward(task, n=600):
    """The table of `patients`, under such names. With "multiclass", it has all of CLASSES."""
    frame = patients(n, "regression" if task == "multiclass" else task)
    random = np.random.default_rng(1)
    frame[SITE] = random.choice(SITES, n)
    if task == "multiclass":
        frame["outcome"] = np.array(CLASSES)[pd.qcut(frame.outcome, len(CLASSES), labels=False)]
    elif task == "regression":
        # Long numbers on the axes, and a bend for a readable model to find.
        frame["outcome"] = 1e5 * (frame.outcome + (frame.age - 55) ** 2 / 50)
    elif task == "binary":
        frame["outcome"] = frame.outcome.map(LABELS)
    return frame.rename(columns={"marker": MARKER, "outcome": TARGET})
