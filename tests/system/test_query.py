import contextlib
import json
import sqlite3
import traceback
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy
from tables import QUICK, free_port, patients
from test_deployment import PASSWORD, postgres

import tabtrial
from tabtrial.data import limits
from tabtrial.data.formats.database import without_values
from tabtrial.tracking.store import Store

QUERY = "SELECT * FROM visits WHERE code <> 'SECRET%:x' AND age <> 987654 -- not SECRET"


def visits():
    frame = patients(200).assign(code=["007", "7", "012", "A1"] * 50)
    frame["seen"] = [day.date() for day in pd.date_range("2020-01-01", periods=200)]
    frame["falls"] = pd.array([None, 0, 1, 2, 13] * 40, "Int64")
    return frame


@pytest.fixture
def address(folder):
    with contextlib.closing(sqlite3.connect("clinic.db")) as connection:
        visits().astype({"seen": str}).to_sql("visits", connection, index=False)
    return "sqlite:///clinic.db"


def test_postgres_gives_what_a_file_gives_and_no_secret_is_kept(folder):
    port = free_port()
    address = f"postgresql://tabtrial:{PASSWORD}@127.0.0.1:{port}/postgres"
    visits().to_csv("visits.csv", index=False)
    patients(60, seed=1).assign(code="007", seen="2020-03-01", falls=1).to_csv("test.csv", index=False)
    with postgres(str(port)):
        engine = sqlalchemy.create_engine(address.replace("://", "+psycopg2://"), poolclass=sqlalchemy.NullPool)
        visits().to_sql("visits", engine, index=False, dtype={"marker": sqlalchemy.Numeric(9, 3)})
        assert tabtrial.inspect(address, query=QUERY)["columns"] == tabtrial.inspect("visits.csv")["columns"]
        result = tabtrial.run(address, "outcome", query=QUERY, test="test.csv", **QUICK)
        model = "models:/postgres/1"
        pd.testing.assert_frame_equal(
            tabtrial.predict(model, address, query=QUERY), tabtrial.predict(model, "visits.csv")
        )
        assert tabtrial.monitor(model, address, query=QUERY)["drifted"] == []
        for writing in (
            "WITH gone AS (DELETE FROM visits RETURNING *) SELECT * FROM gone",
            "SELECT 1; DROP TABLE visits",
        ):
            with pytest.raises(tabtrial.InputError):
                tabtrial.inspect(address, query=writing)
        assert tabtrial.inspect(address, query=QUERY)["rows"] == 200
        for wrong in (address.replace(PASSWORD, f"{PASSWORD}x"), address.replace(PASSWORD, f"x@{PASSWORD}")):
            with pytest.raises(tabtrial.InputError) as raised:
                tabtrial.inspect(wrong, query=QUERY)
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))
    inputs = Store().client.get_run(result.run_id).inputs.dataset_inputs
    sources = {each.tags[0].value: json.loads(each.dataset.source) for each in inputs}
    assert sources["training"]["query"] == "SELECT * FROM visits WHERE code <> ? AND age <> ?"
    assert sources["testing"]["uri"].endswith("test.csv")
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in stored
    assert b"SECRET" not in stored


def test_sqlite_is_read_from_a_toml_file_within_the_limits(address, monkeypatch):
    Path("clinic.toml").write_text(f'data = "{address}"\nquery = "{QUERY}"\ntarget = "outcome"')
    assert tabtrial.inspect("clinic.toml")["columns"]["code"]["levels"] == 4
    monkeypatch.setitem(limits.LIMITS, "rows", 100)
    with pytest.raises(tabtrial.InputError, match="more than 100 rows"):
        tabtrial.inspect(address, query=QUERY)


@pytest.mark.parametrize(
    ("data", "query", "message"),
    [
        ("sqlite:///clinik.db", QUERY, "No database file"),
        ("sqlite:///clinic.db", "DROP TABLE visits", "one SELECT"),
        ("sqlite:///clinic.db", "WITH a AS (SELECT 1) DELETE FROM visits", "readonly"),
        ("sqlite:///clinic.db", "SELECT * FROM visit", "no such table"),
        ("sqlite:///clinic.db", "SELECT * FROM visits WHERE 0;", "no rows"),
        ("sqlite+pysqlcipher://:SECRET@/clinic.db", QUERY, "pip install"),
        ("sqlite+pysqlcipher://:SECRET@/clinic.db", None, "--query"),
        ("clinic.db", QUERY, "a database's address"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(address, folder, data, query, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(tabtrial.InputError, match=message) as raised:
        tabtrial.inspect(data, query=query)
    assert "SECRET" not in str(raised.value)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("value", ["'P77'", '"P77"', "77", "-7.7e1", "$$P77$$", "x'77'", "'it''s 77'", "1 /* 77 */"])
def test_no_value_of_a_query_is_recorded(value):
    assert "7" not in without_values(f"SELECT * FROM visits WHERE id IN ({value})")
