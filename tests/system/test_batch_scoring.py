"""A folder of Parquet files: here, on Dask and on Spark."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import required_program
from tables import cli, cluster, environment

import tabtrial
from tabtrial.search import cluster as on_dask


@pytest.fixture
def rows(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return project.frame.drop(columns="outcome")


def by_patient(table):
    return table.set_index("patient_id").sort_index().drop(columns="file", errors="ignore")


def test_a_partitioned_folder_on_dask_gives_what_one_table_gives(rows, tmp_path):
    # The partitions' values include a blank, the word None, and codes that are not the numbers they look like.
    rows.to_parquet(tmp_path / "rows", partition_cols=["ward", "code"])
    (tmp_path / "rows" / "_SUCCESS").touch()
    expected = by_patient(tabtrial.predict("clinic", rows, keep="patient_id"))

    here = tabtrial.predict("clinic", tmp_path / "rows", keep="patient_id")
    pd.testing.assert_frame_equal(by_patient(here), expected, atol=1e-6)
    with cluster(2) as (address, _):
        options = ["--keep", "patient_id", "--scheduler", address, "-o", tmp_path / "risks.parquet"]
        done = cli("predict", "clinic", tmp_path / "rows", *options)
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "risks.parquet"), here, atol=1e-6)
        assert ".parquet: 'dose': 1 of" in done.stderr

        rows.assign(dose="high").to_parquet(tmp_path / "rows" / "z.parquet")
        assert "z.parquet: " in cli("predict", "clinic", tmp_path / "rows", *options, code=2).stderr
        assert len(pd.read_parquet(tmp_path / "risks.parquet")) == len(rows)


def test_files_that_are_empty_or_differ_in_their_levels_make_one_parquet_file(rows, tmp_path):
    (tmp_path / "rows").mkdir()
    parts = [rows[:0], rows[:3].assign(note=None), rows[3:].assign(note="seen")]
    for number, part in enumerate(parts):
        part = part.reindex(columns=[*rows, "note"]).astype({"patient_id": "category"})
        part.to_parquet(tmp_path / "rows" / f"{number}.parquet")
    cli("predict", "clinic", tmp_path / "rows", "--keep", "patient_id,note", "-o", tmp_path / "risks.parquet")
    written = pd.read_parquet(tmp_path / "risks.parquet")
    assert written.patient_id.tolist() == rows.patient_id.tolist()
    assert written.note.count() == len(rows) - 3
    np.testing.assert_array_equal(written.prediction, tabtrial.predict("clinic", rows).prediction)

    rows.assign(note=7).to_parquet(tmp_path / "rows" / "0.parquet")
    refused = cli("predict", "clinic", tmp_path / "rows", "--keep", "note", "-o", tmp_path / "risks.parquet", code=2)
    assert "mixes types" in refused.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("more.csv", "only Parquet files"), ("_delta_log", "Delta table"), ("cut.parquet", "cut.parquet.*damaged")],
)
def test_no_file_of_a_folder_is_passed_over(rows, tmp_path, name, message):
    rows.to_parquet(tmp_path / "a.parquet")
    (tmp_path / name).write_text("age\n50\n")
    with pytest.raises(tabtrial.InputError, match=message):
        tabtrial.predict("clinic", tmp_path)


def test_a_scheduler_needs_a_folder(rows):
    with pytest.raises(tabtrial.InputError, match="folder of Parquet files"):
        tabtrial.predict("clinic", rows, scheduler="tcp://127.0.0.1:1")


def test_the_stock_spark_udf_gives_the_same_predictions(rows, tmp_path):
    required_program("java")
    if not os.environ.get("CI"):
        pytest.importorskip("pyspark")
    rows.to_parquet(tmp_path / "rows.parquet")
    # In a process of its own, which takes Spark's virtual machine with it when it ends.
    script = [sys.executable, Path(__file__).with_name("score_on_spark.py"), "clinic", tmp_path]
    variables = environment(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    done = subprocess.run(script, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = by_patient(tabtrial.predict("clinic", rows, keep="patient_id"))
    pd.testing.assert_frame_equal(by_patient(pd.read_parquet(tmp_path / "scored")), expected, atol=1e-6)


def test_a_task_does_not_wait_for_ever_on_a_cluster_that_lost_its_workers(monkeypatch):
    with cluster(1) as (address, workers), contextlib.closing(on_dask.DaskExecutor(address)) as executor:
        monkeypatch.setattr(on_dask, "FIRST_WORKER_SECONDS", 1)
        monkeypatch.setattr(on_dask, "POLL_SECONDS", 0.2)
        executor.share(2, Path())
        assert executor.submit(pow, 3).result() == 8
        workers[0].kill()
        workers[0].wait()
        with pytest.raises(tabtrial.InputError, match="has had no worker"):
            executor.submit(pow, 4).result(timeout=60)
