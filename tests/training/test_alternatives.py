"""The readable models that an ordinary run fits beside its winner take only a little of its time."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from tables import patients
from test_designs import searched, setup_of

from tabtrial.report.readability import alternative_sentences
from tabtrial.training import readability

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "columns",
    [
        pd.DataFrame(RANDOM.choice([f"level {number}" for number in range(28)], (600, 25))),
        pd.DataFrame(RANDOM.normal(size=(40, 1500))),
    ],
    ids=["many levels", "many columns"],
)
def test_none_is_fitted_where_it_would_be_slow(columns, monkeypatch):
    frame = columns.add_prefix("x").assign(outcome=np.arange(len(columns)) % 2)
    setup = setup_of(frame, time_limit=4, test_size=0.2)
    monkeypatch.setattr(readability, "LAST_SHARE", np.inf)
    assert readability.fit_alternatives(setup) == []


@pytest.mark.parametrize(("time_limit", "n_fitted"), [(20, 0), (None, 2)])
def test_only_a_time_limit_lets_the_clock_stop_them(time_limit, n_fitted, monkeypatch):
    # Three seconds pass whenever it is read.
    monkeypatch.setattr(readability, "time", SimpleNamespace(monotonic=itertools.count(step=3).__next__))
    assert len(readability.fit_alternatives(setup_of(patients(120), time_limit=time_limit, nested=2))) == n_fitted


def test_the_summary_owns_up_to_a_subsample_and_to_words_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(readability, "_affordable_rows", lambda *_: 100)
    (sentence,) = alternative_sentences(searched(patients(300), tmp_path, test_size=0.2, missing="not done"))
    assert "learned from only 100 rows" in sentence
    assert "your own --missing words" in sentence


def test_the_report_names_the_file_and_the_console_its_path(tmp_path):
    patients(200).to_csv(tmp_path / "ward.csv", index=False)
    run = searched(str(tmp_path / "ward.csv"), tmp_path, test_size=0.2)
    assert str(tmp_path) in alternative_sentences(run)[0]
    assert "tabtrial run ward.csv" in alternative_sentences(run, is_published=True)[0]
