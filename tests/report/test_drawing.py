"""What the figures and tables show and withhold, as far as that needs no browser."""

import itertools
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabtrial.evaluation.assessment import assess
from tabtrial.evaluation.intervals import Estimate
from tabtrial.metrics import METRICS
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.columns import Column
from tabtrial.predictor.target import Target
from tabtrial.report import explanation, figures
from tabtrial.report.axes import spaced_ticks, span_of
from tabtrial.report.by_task import class_figures, confusion
from tabtrial.report.document import Figure, Grid, Text
from tabtrial.report.lettering import width_of, wrapped
from tabtrial.report.risk_figures import Risks
from tabtrial.report.svg import Chart, Row
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.explanation import Explanation


def texts_of(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@given(st.text("ab W_-/病é", max_size=120), st.integers(30, 400))
def test_wrapping_loses_nothing_and_every_line_fits(text, room):
    lines = wrapped(text, room)
    assert "".join(lines) == text
    assert all(width_of(line) <= room for line in lines)


@given(st.text(min_size=1))
def test_any_label_makes_valid_svg(label):
    assert "x" in texts_of(figures.bars({label: 1}, label, "x"))


@given(st.lists(st.floats(-1e15, 1e15).map(lambda value: round(value, 12)), min_size=1, max_size=3))
def test_an_axis_has_a_scale_whose_labels_are_true(values):
    low, high = span = span_of(values)
    found = spaced_ticks(span, 400, False, 0)
    assert len(found) >= 2
    for value, label in found:
        written = label.translate(str.maketrans({"−": "-", ",": "", "k": "e3", "M": "e6"}))
        assert float(written) == pytest.approx(value, rel=0, abs=(high - low) / 1000)


def test_a_line_stops_where_it_leaves_the_plot():
    chart = Chart("", (0, 4), "x")
    chart.line(range(5), [1, -1, -5, -1, 1], "red")
    (commands,) = re.findall(r'd="([^"]*)" fill="none" stroke="red"', chart.svg())
    pieces = [[float(point.split(",")[0]) for point in piece.split()] for piece in commands.split("M")[1:]]
    xs = 4 * (np.array(pieces) - chart.left) / (chart.right - chart.left)
    np.testing.assert_allclose(xs, [[0, 0.5], [3.5, 4]], atol=0.01)


@given(st.integers(0, 100))
def test_parts_are_even_and_hold_everything(count):
    parts = figures.in_parts(range(count))
    sizes = [len(part) for part in parts] or [0]
    assert list(itertools.chain(*parts)) == list(range(count))
    assert max(sizes) <= min(figures.MOST_LINES, min(sizes) + 1)


def assessed(sizes, subjects=None):
    """A model of classes with so many rows each."""
    task = "binary" if len(sizes) == 2 else "multiclass"
    target = Target("y", task, [f"c{code}" for code in range(len(sizes))])
    values = np.repeat(np.arange(len(sizes)), sizes)
    outcomes = Outcomes.of(task_of(target), values, units=subjects)
    outputs = np.random.default_rng(0).dirichlet(np.ones(len(sizes)), len(values)).T
    return assess(Scorer(outcomes, outputs), METRICS["log_loss"], {}, pd.DataFrame(), None)


def drawn_and_said(found):
    blocks = class_figures.figure_blocks(found)
    texts = [text for block in blocks if isinstance(block, Figure) for text in texts_of(block.svg)]
    drawn = {text.partition(": AUC")[0] for text in texts if ": AUC" in text}
    return drawn, " ".join(block.text for block in blocks if isinstance(block, Text))


def test_a_class_of_few_subjects_has_no_curve_and_is_named():
    # Twelve rows, of three subjects.
    subjects = np.append(np.arange(45), 45 + np.arange(12) // 4)
    drawn, said = drawn_and_said(assessed([20, 20, 5, 12], subjects))
    assert drawn == {"c0", "c1", "c2"}
    assert said.endswith("in the table of classes: 'c3'.")


@pytest.mark.parametrize("sizes", [[40, 4], [4, 40]])
def test_a_few_events_or_a_few_others_get_no_curve(sizes):
    drawn, said = drawn_and_said(assessed(sizes))
    assert not drawn
    assert said.startswith("No curve is drawn")


def test_very_many_classes_are_accounted_for():
    found = assessed([5, 5, *[6] * 30])
    drawn, said = drawn_and_said(found)
    assert len(drawn) == 30
    assert said.endswith("'c0', 'c1'.")

    (mistakes,) = confusion.confusion_blocks(found.scorer)
    pairs = pd.crosstab(found.outcomes.values, found.scorer.decisions).stack()
    wrong = pairs[[observed != predicted for observed, predicted in pairs.index]]
    assert mistakes.frame.Rows.tolist() == wrong.nlargest(30).tolist()

    curves = found.task.trial_curve(found.outcomes, found.scorer.outputs)["roc"]
    assert "Of 32 curves, 10 are drawn here." in texts_of(figures.roc(curves, "trial"))


def test_curves_end_at_the_risk_that_five_subjects_reach():
    subjects = np.array([0, 0, 0, 1, 2, 3, 4, 5, 6, 7])
    risks = Risks(subjects % 2 == 0, np.linspace(1, 0.1, 10), np.ones(10), subjects)
    assert risks.highest_shared == pytest.approx(0.4)


def shap_rows(column, values):
    """The summary's rows for one column, whose contribution is its value."""
    values = np.array(values, float)[:, None]
    outcomes = Outcomes.of(task_of(Target("y", "regression", [])), np.zeros(len(values)))
    predictor = SimpleNamespace(background=SimpleNamespace(players=[0]), schema=SimpleNamespace(columns=[column]))
    effects = explanation._effects(predictor, Explanation(values, outcomes, np.nan_to_num(values)), 0)
    return {row.label: [dot.effect for dot in dots] for row, dots in effects}


@pytest.mark.parametrize(
    ("column", "counts", "expected"),
    [
        (
            Column("x", "category", levels=["a", "", "b", "c"]),
            [9, 5, 3, 3],
            {"a": [0], "(missing)": [1], "(2 rarer levels)": [2.5]},
        ),
        (Column("x", "number"), [9, 5, 1], {"0": [0], "1": [1], "(1 rarer level)": []}),
        (Column("x", "number", yes_no=True), [5, 5], {"no": [0], "yes": [1]}),
        (Column("x", "category", private=True), [5, 5, 4], {"(levels, which are kept private)": [0, 1]}),
    ],
)
def test_shap_names_each_level_that_enough_subjects_share(column, counts, expected):
    assert shap_rows(column, np.repeat(np.arange(len(counts)), counts)) == expected


def test_a_subgroup_without_a_score_keeps_its_row():
    rows = {Row("a", "site"): Estimate(0.8, 0.7, 0.9), Row("b", "site"): figures.NO_SCORE}
    texts = texts_of(figures.intervals({"": rows}, "Subgroups", "AUC", overall=0.75))
    assert {"site", "a", "b", "All rows"} <= set(texts)
    assert texts[-1].startswith("Where there is no point")


def test_each_printed_part_of_a_wide_table_says_which_row_is_which():
    numbers = {f"coefficient {index}": [0.123, 4.5] for index in range(20)}
    layout = Grid("wide", pd.DataFrame({"Column": ["age", "age"], "Term": ["x", "missing"], **numbers}), "").layout
    headings = [[column.heading for column in part] for part in layout.parts]
    assert len(headings) > 1
    assert all(part[:2] == ["Column", "Term"] for part in headings)
    assert [heading for part in headings for heading in part[2:]] == list(numbers)
