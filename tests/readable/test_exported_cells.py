"""Cells as people write them, in the query, the workbook and the printed model."""

import contextlib
import functools
import io
import sqlite3

import numpy as np
import openpyxl
import pandas as pd
import pytest
from tables import fit, patients

from tabtrial.exports.sql import as_sql
from tabtrial.exports.terms import lacking_missing_words
from tabtrial.exports.workbook import as_workbook
from tabtrial.report.document import Document
from tabtrial.report.printed_model import model_blocks

pytestmark = pytest.mark.filterwarnings("ignore::tabtrial.predictor.errors.InputWarning")
OPTIONS = {"readable": "equation", "models": (), "folds": 2}
WORDS = ["not done"]


@functools.cache
def model_of(marks):
    """Of synthetic patients whose markers are written with these marks for thousands and decimals."""
    frame = patients(500)[["age", "marker", "ward", "outcome"]]
    frame["age"] = frame.age.map("{}%".format)
    frame["marker"] = (1000 * frame.marker).map("{:,.1f}".format).str.translate(str.maketrans(",.", marks))
    frame["ward"] = frame.ward.replace("None", "not done")
    return fit(frame, missing=WORDS, zero_is_missing="marker", **OPTIONS).predictor


def queried(predictor, rows, missing=()):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("input_rows", connection)
        return pd.read_sql(as_sql(predictor, missing=missing), connection)


@pytest.mark.parametrize(
    ("marks", "markers"),
    [
        (",.", ["<500", ">= 2000", "$1,200", "1,200.5", "1.5e3", "1E+3", "-5", "0", "Not done", "n/a", None]),
        (".,", ["<500", "1.200,5", "800,25", "€900", "not done", ""]),
    ],
)
def test_the_query_reads_text_as_the_model_does(marks, markers):
    predictor = model_of(marks)
    rows = pd.DataFrame({"age": "60%", "marker": markers, "ward": "NOT DONE"})
    pd.testing.assert_frame_equal(queried(predictor, rows, WORDS), predictor.predict(rows), check_dtype=False)


@pytest.mark.parametrize(
    ("marks", "markers"),
    [(",.", ["haemolysed", "not done", "3-5", "38+2", "5 mg", "1,5", "12%", "e5", "-."]), (".,", ["1.200", "1,200.5"])],
)
def test_text_that_the_query_cannot_read_gets_no_prediction(marks, markers):
    replied = queried(model_of(marks), pd.DataFrame({"age": "60%", "marker": ["900", *markers], "ward": "east"}))
    assert replied.iloc[0].notna().all()
    assert replied.iloc[1:].isna().all(axis=None)


def test_a_category_needs_the_words_that_meant_missing():
    assert lacking_missing_words(model_of(",."), []) == ["ward"]
    assert lacking_missing_words(model_of(",."), ["Not Done"]) == []


def test_the_workbook_keeps_a_percentage_as_a_spreadsheet_does():
    sheet = openpyxl.load_workbook(io.BytesIO(as_workbook(model_of(",."))))["Calculator"]
    _, typed, read, *_ = next(row for row in sheet if row[0].value == "age")
    assert typed.number_format.endswith("%")
    assert 0.2 <= typed.value <= 0.9
    assert "100*" in read.value


def test_the_printed_model_says_which_numbers_are_not_what_they_seem():
    predictor = model_of(",.")
    page = Document("", {"Model": model_blocks(predictor.readable, predictor.schema, predictor.target, None)}).html()
    assert "Take age in percent" in page
    assert "In marker, take 0 as missing" in page


def test_the_query_of_many_classes_runs():
    frame = patients(600, "regression")
    frame["outcome"] = pd.qcut(frame.outcome, 10, labels=list("abcdefghij")).astype(str)
    predictor = fit(frame, **OPTIONS).predictor
    rows = frame.head(20)
    np.testing.assert_allclose(queried(predictor, rows).probability_j, predictor.predict(rows).probability_j)
