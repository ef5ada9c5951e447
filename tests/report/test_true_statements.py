"""What a report says of a model and its uncertainty holds, on tables whose truth is known."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from sound_models import assessed, binary
from test_designs import searched

from tabtrial.evaluation.calibration import line_estimates
from tabtrial.report import explanation, sentences
from tabtrial.report.by_task import report_for
from tabtrial.report.document import Figure, Grid, Text
from tabtrial.report.performance import plain_words

N_ROWS = 600


def line_of(scorer):
    return line_estimates(scorer.outcomes, scorer.outcomes.values == 1, scorer.outputs[1])


@pytest.mark.parametrize("visits", [1, 8])
@pytest.mark.parametrize(("name", "truth"), [("intercept", 0), ("slope", 1)])
def test_the_calibration_line_covers_the_truth_with_repeated_visits(visits, name, truth):
    found = [line_of(binary(80 * visits, seed, visits=visits)[0])[name] for seed in range(300)]
    assert 0.92 <= np.mean([each.low < truth < each.high for each in found]) <= 0.99


@pytest.mark.parametrize(
    ("n_groups", "ending"), [(160, "Wald intervals."), (40, "allow for 40 groups of rows."), (8, "these groups alone.")]
)
def test_the_calibration_table_says_what_it_allows_for(n_groups, ending):
    scorer, _ = binary(160, 0)
    groups = np.arange(160) % n_groups
    scorer = dataclasses.replace(scorer, outcomes=dataclasses.replace(scorer.outcomes, units=groups, subjects=groups))
    blocks = report_for(scorer.outcomes.task).performance(assessed(scorer, None, scorer))
    (table,) = [block for block in blocks if isinstance(block, Grid) and block.name == "calibration_line"]
    assert table.caption.endswith(ending)


def measured(outcome_of, folder):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(N_ROWS, 2)), columns=["dose", "noise"])
    table["y"] = outcome_of(table.dose, random.normal(size=N_ROWS))
    return searched(table, folder, target="y", models="logistic", trials=1, ensembles="none", test_size=0.3)


def test_shap_shows_each_class_with_its_own_direction(tmp_path, monkeypatch):
    monkeypatch.setattr("tabtrial.training.explanation.MOST_EXPLAINED_CLASSES", 2)
    edges, labels = [-np.inf, -0.3, 0.3, np.inf], ["low", "middle", "high"]
    run = measured(lambda dose, error: pd.cut(dose + error / 2, edges, labels=labels).astype(str), tmp_path)
    predictor = run.model.predictor
    dose = run.explanation.values[:, 0]
    trends = {
        predictor.target.classes[code]: np.corrcoef(dose, contributions[:, 0])[0, 1]
        for code, contributions in run.explanation.by_class.items()
    }
    assert trends["low"] < -0.8 < 0.8 < trends["high"]
    blocks = explanation.explanation_blocks(predictor, run.explanation)
    summaries = [block for block in blocks if isinstance(block, Figure) and block.name.startswith("shap_summary")]
    assert [block.name for block in summaries] == ["shap_summary", "shap_summary_part_2"]
    assert all(f"SHAP summary: {label}" in block.svg for label, block in zip(trends, summaries, strict=True))
    assert any("2 commonest of the 3 classes" in block.text for block in blocks if isinstance(block, Text))


def test_a_linear_model_of_a_number_with_even_errors_is_described_as_such(tmp_path):
    run = measured(lambda dose, error: dose + error, tmp_path)
    assert "a single ridge regression model" in sentences.what_won(run)
    assert "and no different from a plain linear model" in " ".join(plain_words(run.assessment))
    methods = sentences.methods_paragraph(run)
    assert "Models (ridge regression) were tuned" in methods
    assert "have one width for all predictions." in methods


def test_intervals_that_widen_are_described_as_such(tmp_path):
    run = measured(lambda dose, error: 5 * dose + error * np.exp(dose), tmp_path)
    assert "are wider among predictions whose residuals were larger." in sentences.methods_paragraph(run)
