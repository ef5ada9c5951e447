"""Whether a weighted case-control sample gives the population's risks and scores. All data is synthetic.

Each repeat draws as many cases as controls from a population with a disease of about 2%, searches on half of them and
tests on the others, as `--test-size 0.5` would. The model is then scored on the whole population.

    python experiments/benchmarks/case_control.py --repeats 20
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from tabtrial.config import RunConfig
from tabtrial.data.encoding import table_values
from tabtrial.data.table import load_table
from tabtrial.evaluation.assessment import assess
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.evaluation.splits import Splitter
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.tasks.curves import calibration_line
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

N_MEMBERS = 100_000
N_EACH = 1000
THRESHOLD = 0.05
OPTIONS = {"target": "ill", "models": "logistic,lightgbm", "trials": 1, "folds": 3, "threshold": THRESHOLD}


def population() -> pd.DataFrame:
    """Four measurements, of which two interact and one is noise."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(N_MEMBERS, 4)).round(3), columns=list("abcd"))
    risk = expit(-4.9 + 1.1 * frame.a + 0.6 * frame.b + 0.5 * frame.a * frame.c)
    return frame.assign(ill=(random.random(N_MEMBERS) < risk).astype(int))


def one_repeat(everybody: pd.DataFrame, seed: int, is_weighted: bool) -> dict[str, float]:
    """The model's calibration in the population; and its scores there, those quoted, and whether intervals cover."""
    sample = everybody.groupby("ill").sample(N_EACH, random_state=seed).sample(frac=1, random_state=seed)
    options = dict(OPTIONS)
    if is_weighted:
        sample["weight"] = sample.ill.map(everybody.ill.value_counts() / N_EACH)
        options["weights"] = "weight"
    table, config = load_table(sample, RunConfig.parse(options))
    train, test = Splitter(table.outcomes, seed=seed).hold_out(0.5)
    prepared = Prepared.of(table, train, config)
    with tempfile.TemporaryDirectory() as scratch:
        predictor = fit_model(prepared, InlineExecutor(), Cache(Path(scratch)), Budget()).predictor
    scorer = scorer_of(predictor, table_values(table, predictor.schema, test), table.outcomes[test])
    found = assess(scorer, prepared.plan.metric, {}, pd.DataFrame(), None)

    is_ill = everybody.ill.to_numpy() == 1
    whole = scorer_of(predictor, predictor.read(everybody), Outcomes.of(found.task, is_ill))
    truth = whole.values(found.metrics)
    truth["net_benefit"] = float(np.mean(whole.decisions * np.where(is_ill, 1, -THRESHOLD / (1 - THRESHOLD))))
    estimates = found.estimates | {"net_benefit": found.net_benefits[0].model}
    line = {"mean risk": whole.outputs[1].mean(), "slope": calibration_line(is_ill, whole.outputs[1])["slope"][0]}
    for name, value in truth.items():
        line[f"{name}: population"] = value
        line[f"{name}: quoted"] = estimates[name].value
        line[f"{name}: covered"] = estimates[name].low <= value <= estimates[name].high
    return line


def main() -> None:
    """Print the means over the repeats, with and without weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    seeds = range(parser.parse_args().repeats)
    everybody = population()
    means = {}
    for name in ("weighted", "unweighted"):
        means[name] = pd.DataFrame([one_repeat(everybody, seed, name == "weighted") for seed in seeds]).mean()
    print(f"Prevalence {everybody.ill.mean():.4f}")
    print(pd.DataFrame(means).round(4).to_string())


if __name__ == "__main__":
    main()
