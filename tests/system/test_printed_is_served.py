"""Predictions recomputed from the report's table, the SQL and the workbook, by code that shares nothing with theirs."""

import contextlib
import csv
import functools
import io
import math
import re
import sqlite3
import subprocess
import warnings
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sqlalchemy
from conftest import required_program
from tables import fit, free_port, patients
from test_deployment import PASSWORD, postgres

from tabtrial.exports.sql import as_sql
from tabtrial.exports.workbook import as_workbook
from tabtrial.predictor import additive
from tabtrial.report.document import Document
from tabtrial.report.printed_model import decision_blocks, example_blocks, model_blocks

AGE = '=1+1"; DROP TABLE input_rows; --'
WARD = "ward's\nname"
LEVELS = {"east": "O'Brien*", "west": "=SUM(1,1)", "north": "Ärzte", "None": "None"}
CASES = [
    *[("equation", task) for task in ("binary", "multiclass", "regression", "skewed", "survival")],
    *[("curves", task) for task in ("binary", "multiclass", "survival")],
    *[("points", task) for task in ("binary", "survival")],
]


def awkward(n_rows, task, seed):
    """Synthetic patients with every kind of term, blanks that matter, and names that would run if they could."""
    frame = patients(n_rows, task.replace("skewed", "regression"), seed)
    random = np.random.default_rng(seed)
    is_severe = frame.marker > 1.8
    frame["visits"] = np.where(is_severe & (random.random(n_rows) < 0.7), -9, random.poisson(2, n_rows))
    frame["code"] = np.where(is_severe ^ (random.random(n_rows) < 0.2), "007", "12")
    frame.loc[is_severe, "marker"] = np.nan
    frame["ward"] = frame.ward.map(LEVELS).mask(random.random(n_rows) < 0.1)
    frame["smoker"] = np.where(frame.smoker, "yes", "no")
    if task == "skewed":
        frame["outcome"] = np.exp(frame.outcome / 10)
    if task == "regression":
        frame["outcome"] += 3 * np.abs(frame.dose.fillna(5) - 5)
    return frame.rename(columns={"age": AGE, "ward": WARD})


@functools.cache
def model_of(form, task):
    options = {"readable": form, "models": (), "missing": "-9", "categories": "code", "folds": 2}
    if task == "skewed":
        options["trials"] = 2
    if task == "binary":
        options["min_sensitivity"] = 0.9
    if task == "multiclass" and form == "curves":
        options["metric"] = "balanced_accuracy"
    if task == "survival" and form != "curves":
        options["threshold"] = 0.4
    return fit(awkward(700, task, 0), **options).predictor


def new_rows(predictor):
    """Usual rows, then all blanks, unseen and respelled levels, wild numbers, and values right on the cuts."""
    rows = awkward(40, "binary", 1)[list(predictor.schema.names)].astype({AGE: float, "visits": float})
    rows.iloc[0] = None
    rows.loc[1, [WARD, "code", AGE, "marker"]] = ["O'Brien and more", "99", 1e4, -5.0]
    rows.loc[2, [WARD, "smoker", AGE, "marker", "visits"]] = ["  o'brien* ", "YES", -1e4, 1e9, -9]
    rows.loc[3, [WARD, "code"]] = ["ÄRZTE", "7"]
    rows.loc[4, WARD] = "n/a"
    for effect in predictor.readable.effects:
        if isinstance(effect, additive.Ranges) and len(effect.cuts) and effect.column != "smoker":
            rows.loc[3, effect.column] = effect.cuts[0]
            rows.loc[4, effect.column] = effect.cuts[0] - 1e-9
    return rows


def served(predictor, rows):
    with warnings.catch_warnings(action="ignore"):
        return predictor.predict(rows)


def assert_same(found, predictor, rows):
    expected = served(predictor, rows).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=False, rtol=1e-9, atol=1e-11)


def test_the_cases_hold_every_kind_of_term_and_response():
    models = [model_of(*case).readable for case in CASES]
    assert {type(effect) for model in models for effect in model.effects} == set(additive.Effect.__subclasses__())
    assert {type(model.response) for model in models} == set(additive.Response.__subclasses__())
    assert {AGE, WARD, "smoker", "code", "visits"} <= {name for model in models for name in model.columns}


def table_in(page, name):
    table = ElementTree.fromstring(re.search(f'<table id="{name}">.*?</table>', page, re.DOTALL)[0])
    headings, *lines = [[cell.text or "" for cell in row] for row in table.iter("tr")]
    return pd.DataFrame(lines, columns=headings)


def by_hand(terms, cell):
    """What one column adds, as a reader would take it from the column's terms and their numbers."""
    if any(term.startswith("any other level") for term in terms):
        wanted = (
            "missing" if pd.isna(cell) or cell == "n/a" else f"is {cell.strip()}".casefold().replace("is 7", "is 007")
        )
        return next((number for term, number in terms.items() if term.casefold() == wanted), [*terms.values()][-1])
    if pd.isna(cell) or cell == -9:
        return terms["missing"]
    x = float(cell.lower() == "yes") if isinstance(cell, str) else cell
    first, coefficient = next(iter(terms.items()))
    if first.startswith("times"):
        formula = first.removeprefix("times").partition("(yes")[0].replace("−", "-")
        return coefficient * eval(formula, {"x": x, "ln": math.log})
    if first.startswith("at "):
        return np.interp(x, [float(term.split()[1]) for term in [*terms][:-1]], [*terms.values()][:-1])
    if first == "no":
        return terms["yes" if x else "no"]
    for term, number in terms.items():
        if "below" not in term or x < float(term.split()[-1]):
            return number


@pytest.mark.parametrize(("form", "task"), CASES)
def test_the_reports_table(form, task):
    predictor = model_of(form, task)
    blocks = model_blocks(predictor.readable, predictor.schema, predictor.target, None) + example_blocks(predictor)
    page = Document("", {"The model": blocks}).html()
    table = table_in(page, "model")
    rows = new_rows(predictor)
    expected = served(predictor, rows)

    def totals(frame, heading):
        result = np.zeros(len(frame))
        for name, lines in table.groupby("Column"):
            terms = dict(zip(lines.Term, lines[heading].astype(float), strict=True))
            result += terms[""] if name == "(intercept)" else np.array([by_hand(terms, cell) for cell in frame[name]])
        return result

    if task == "multiclass":
        scores = {heading.partition(": ")[2]: totals(rows, heading) for heading in table if "Coefficient" in heading}
        scores = pd.DataFrame(scores | {re.search("that of &#39;(.*?)&#39; is 0", page)[1]: 0.0})
        odds = np.exp(scores.sub(scores.max(axis=1), axis=0))
        for label in odds:
            np.testing.assert_allclose(odds[label] / odds.sum(axis=1), expected[f"probability_{label}"], atol=1e-11)
        return
    if form == "points":
        points = totals(rows, "Points")
        assert (points % 1 == 0).all()
        risks = table_in(page, "model_risks").astype(float).set_index("Total")
        np.testing.assert_allclose(risks.loc[points], expected[risks.columns], rtol=1e-3)
        intercept, scale = map(float, re.search(r"The score is (\S+) \+ (\S+) × total", page).groups())
        scores = intercept + scale * points
    else:
        scores = totals(rows, "Coefficient")
    if task == "binary":
        np.testing.assert_allclose(0.5 + 0.5 * np.tanh(scores / 2), expected.probability_ill, atol=1e-11)
        example = table_in(page, "worked_example").set_index("Column")
        risk = float(re.search(r"probability_ill = ([\d.e-]+)", page)[1])
        assert 1 / (1 + math.exp(-float(example.Adds["(score)"]))) == pytest.approx(risk, rel=1e-3)
    elif task == "survival":
        for horizon, survival in table_in(page, "model_baseline").to_numpy():
            risks = 1 - float(survival) ** np.exp(scores.clip(max=100))
            np.testing.assert_allclose(risks, expected[f"risk_{horizon}"], atol=1e-11)
    elif task == "skewed":
        highest = float(re.search(r"min\(score, (\S+?)\)", page)[1])
        np.testing.assert_allclose(np.exp(scores.clip(max=highest)), expected.prediction, rtol=1e-10)
    else:
        assert "or 0 if it is less" in page
        np.testing.assert_allclose(scores.clip(min=0), expected.prediction, rtol=1e-10)


def printed_decision(form, task):
    """The report's words on the decision, and what is served for many rows."""
    predictor = model_of(form, task)
    return Document("", {"The model": decision_blocks(predictor)}).html(), served(predictor, awkward(300, task, 1))


def test_the_reports_threshold():
    page, reply = printed_decision("equation", "binary")
    label, threshold = re.search(r"is &#39;(\w+)&#39; if its probability is above (\S+)\.<", page).groups()
    assert (reply.prediction == label).equals(reply[f"probability_{label}"] > float(threshold))


def test_the_reports_threshold_of_a_risk():
    page, reply = printed_decision("equation", "survival")
    horizon, threshold = re.search(r"the risk by (\d+) is (\S+) or more", page).groups()
    assert (reply.decision == 1).equals(reply[f"risk_{horizon}"] >= float(threshold))


def test_the_reports_weights_of_classes():
    page, reply = printed_decision("curves", "multiclass")
    weights = table_in(page, "model_decision").set_index("Class").Weight.astype(float)
    weighted = pd.DataFrame({label: weight * reply[f"probability_{label}"] for label, weight in weights.items()})
    assert weighted.idxmax(axis=1).tolist() == reply.prediction.tolist()


@pytest.mark.parametrize(("form", "task"), CASES)
@pytest.mark.parametrize("as_text", [False, True])
def test_the_query_in_sqlite(form, task, as_text):
    predictor = model_of(form, task)
    rows = new_rows(predictor)
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        # As a CSV file is imported: every cell is text, and a blank is empty.
        stored = rows.astype(object).fillna("").map(str) if as_text else rows
        stored.to_sql("input_rows", connection, index=False)
        assert_same(pd.read_sql(as_sql(predictor), connection), predictor, rows)
        connection.execute("CREATE TEMP TABLE input_rows (other)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(as_sql(predictor))


def test_the_query_in_postgresql():
    port = free_port()
    address = f"postgresql+psycopg2://tabtrial:{PASSWORD}@127.0.0.1:{port}/postgres"
    with postgres(str(port)):
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
        for case in CASES:
            predictor = model_of(*case)
            rows = new_rows(predictor)
            stored = rows.assign(smoker=rows.smoker.str.lower().map({"yes": True, "no": False}).astype("boolean"))
            stored.to_sql(
                "input_rows", engine, index_label="id", if_exists="replace", dtype={"visits": sqlalchemy.Numeric}
            )
            with contextlib.closing(engine.raw_connection()) as connection:
                cursor = connection.cursor()
                cursor.execute(as_sql(predictor, keep=["id"]))
                found = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])
            assert_same(found.sort_values("id").drop(columns="id"), predictor, rows)


def test_the_workbook_in_libreoffice(tmp_path):
    office = required_program("soffice")
    n_rows = 5
    for number, case in enumerate(CASES):
        predictor = model_of(*case)
        book = openpyxl.load_workbook(io.BytesIO(as_workbook(predictor)))
        formulas = [cell.value for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
        assert not any("DROP" in formula or "SUM(1,1)" in formula for formula in formulas)
        for place, row in new_rows(predictor).head(n_rows).iterrows():
            for name, typed, *_ in book["Calculator"]:
                if name.value in row:
                    typed.value = None if pd.isna(row[name.value]) else row[name.value]
                    typed.data_type = "s" if isinstance(typed.value, str) else "n"
            book.save(tmp_path / f"{number}-{place}.xlsx")
    # The filter's options ask for UTF-8, and for every digit in place of what the cells show.
    converting = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false"]
    command = [office, f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", *converting]
    subprocess.run([*command, *tmp_path.glob("*.xlsx")], cwd=tmp_path, check=True, capture_output=True)

    for number, case in enumerate(CASES):
        predictor = model_of(*case)
        lines = []
        for place in range(n_rows):
            with (tmp_path / f"{number}-{place}.csv").open(encoding="utf-8") as file:
                shown = {line[0]: line[1] for line in csv.reader(file)}
            assert set(predictor.readable.columns) <= set(shown)
            lines.append({name: shown[name] for name in predictor.reply.columns})
        found = pd.read_csv(io.StringIO(pd.DataFrame(lines).to_csv(index=False)))
        assert_same(found, predictor, new_rows(predictor).head(n_rows))
