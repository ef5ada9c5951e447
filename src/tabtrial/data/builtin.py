"""Tables that need no download, named as `builtin:NAME`."""

import numpy as np
import pandas as pd

from tabtrial.predictor.errors import unknown

CATTLE_OUTCOMES = ("healthy", "diseased", "dead")
# Counts for each outcome, as published in the lumpy skin disease study that docs/papers.md cites.
CATTLE_COUNTS = {
    "breed": {"Holstein": (392, 201, 28), "Balady": (190, 85, 15), "Mixed": (65, 47, 18)},
    "sex": {"male": (298, 89, 22), "female": (349, 244, 39)},
    "age": {"under 1 y": (112, 98, 24), "1 to 3 y": (418, 195, 31), "over 3 y": (117, 40, 6)},
    "season": {"winter": (510, 128, 19), "summer": (72, 145, 32), "autumn": (54, 48, 8), "spring": (11, 12, 2)},
    "feeding": {"communal": (582, 285, 53), "separate": (65, 48, 8)},
    "new cattle": {"yes": (127, 198, 42), "no": (520, 135, 19)},
    "vaccine": {"Neethling": (401, 112, 12), "none": (98, 158, 39), "sheep pox": (82, 45, 7), "unknown": (66, 18, 3)},
}


def breast_cancer() -> pd.DataFrame:
    """The Wisconsin diagnostic data (Wolberg, Street and Mangasarian, 1995), as scikit-learn ships it."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    return data.data.assign(diagnosis=data.target_names[data.target])


def synthetic_cattle(seed: int = 0) -> pd.DataFrame:
    """Exactly the published counts, with the columns independent of each other within an outcome."""
    random = np.random.default_rng(seed)
    herds = []
    for index, outcome in enumerate(CATTLE_OUTCOMES):
        columns = {
            name: random.permutation(np.repeat(list(levels), [counts[index] for counts in levels.values()]))
            for name, levels in CATTLE_COUNTS.items()
        }
        herds.append(pd.DataFrame(columns).assign(outcome=outcome))
    return pd.concat(herds).sample(frac=1, random_state=seed).reset_index(drop=True)


def ecapraf_simulation(seed: int = 0) -> pd.DataFrame:
    """The ECAPRAF paper's linear model; the noise's variance is a third of the signal's standard deviation."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((500, 4))
    signal = x @ [1, -9, -3, -7] - 4
    noise = random.normal(0, np.sqrt(signal.std() / 3), len(x))
    return pd.DataFrame(x, columns=["x1", "x2", "x3", "x4"]).assign(y=signal + noise)


def builtin_table(name: str) -> pd.DataFrame:
    """The table that `builtin:NAME` stands for."""
    makers = {maker.__name__: maker for maker in (breast_cancer, synthetic_cattle, ecapraf_simulation)}
    if name not in makers:
        raise unknown("built-in table", name, makers)
    return makers[name]()
