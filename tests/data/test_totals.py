"""Rows of sums are left out wherever they stand and whatever their label, and no others."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabtrial
from tabtrial.data.averages import rows_of_statistics
from tabtrial.data.totals import total_rows


def operations(seed=0, n=240):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"kind": random.choice(["Total", "Subtotal"], n), "age": random.integers(30, 90, n)})
    return frame.assign(cost=(frame.age * random.lognormal(3, 0.3, n)).round(2))


def with_totals(frame, label):
    def total(rows):
        return pd.DataFrame([{"kind": label, "age": rows.age.sum(), "cost": round(rows.cost.sum(), 2)}])

    parts = [frame[:100], total(frame[:100]), frame[100:], total(frame[100:]), total(frame)]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("label", ["Subtotal", "Ward sum", None])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_with_totals_reads_as_the_clean_one(tmp_path, label, options):
    with_totals(operations(), label).to_csv(tmp_path / "t.csv", index=False, **options)
    found = tabtrial.inspect(tmp_path / "t.csv", "cost")
    assert found["columns"] == tabtrial.inspect(operations(), "cost")["columns"]
    assert any("statistics of other rows: line 102, 243, 244" in finding["message"] for finding in found["findings"])


def test_a_test_files_totals_are_not_scored(folder):
    test = with_totals(operations(seed=1), None)
    result = tabtrial.run(operations(), "cost", test=test, trials=1, models="logistic", jobs=1, quiet=True)
    assert result.rows["test"] == 240


@given(st.lists(st.integers(8, 700), min_size=1, max_size=6), st.integers(0, 1000))
def test_every_subtotal_is_found(sizes, seed):
    random = np.random.default_rng(seed)
    groups = [random.lognormal(2, 1, (size, 2)) for size in sizes]
    table = np.vstack([part for group in groups for part in (group, group.sum(axis=0))])
    ends = np.cumsum(np.add(sizes, 1))
    assert total_rows(table.T) == (ends - 1).tolist()
    assert total_rows(table[::-1].T) == sorted(len(table) - ends)


@pytest.mark.parametrize("rate", [0.05, 0.5, 3, 100])
def test_counts_are_not_taken_for_totals(rate):
    for seed in range(200):
        random = np.random.default_rng(seed)
        counts = random.poisson(rate * random.lognormal(0, 1, (8, 300))).astype(float)
        assert total_rows(counts) == []


@pytest.mark.parametrize(
    ("footer", "n_kept"),
    [(["Total", "Mean", "SD"], 0), (["Mean", "Min", "Max"], 0), (["SD"], 1), (["Max", "Sum"], 1)],
)
def test_further_statistics_are_a_footer_only_below_a_total_or_a_mean(tmp_path, footer, n_kept):
    frame = operations().assign(kind="hip")
    below = pd.DataFrame({"kind": footer, "age": 50, "cost": 900})
    pd.concat([frame, below]).to_csv(tmp_path / "t.csv", index=False)
    assert tabtrial.inspect(tmp_path / "t.csv", "cost")["rows"] == len(frame) + n_kept


@pytest.mark.parametrize(
    "labels",
    [
        ["N", "Mean"],
        ["Mean", "SD"],
        ["Median", "Q1", "Q3"],
        ["N", "Mean", "SD", "95% CI"],
        ["Min", "Max", "Mean", "SD"],
        ["Total", "Mean", "SD", "Min"],
    ],
)
@pytest.mark.parametrize("is_above", [True, False])
@pytest.mark.parametrize("columns", [["kind", "age", "cost"], ["age", "kind", "cost"]])
def test_a_block_of_statistics_is_skipped_wherever_it_stands(tmp_path, labels, is_above, columns):
    frame = operations().assign(kind="hip")
    block = pd.DataFrame({"kind": labels, "age": 50, "cost": 900})
    parts = [block, frame] if is_above else [frame, block]
    pd.concat(parts)[columns].to_csv(tmp_path / "t.csv", index=False)
    found = tabtrial.inspect(tmp_path / "t.csv", "cost")
    assert found["rows"] == len(frame)
    assert f"Skipped {len(labels)} summary rows" in str(found["findings"])


def test_levels_that_are_named_like_statistics_are_kept(tmp_path):
    frame = operations()
    frame["kind"] = np.resize(["min", "mean", "max"], len(frame))
    frame[["age", "kind", "cost"]].to_csv(tmp_path / "t.csv", index=False)
    assert tabtrial.inspect(tmp_path / "t.csv", "cost")["rows"] == len(frame)


def births(seed=0, n=80):
    random = np.random.default_rng(seed)
    columns = {"age": random.integers(16, 45, n), "smokes": random.integers(0, 2, n)}
    return pd.DataFrame(columns | {"height": random.normal(165, 7, n).round(1), "grams": random.integers(900, 4500, n)})


@pytest.mark.parametrize("is_above", [True, False])
@pytest.mark.parametrize("step", [1, -1], ids=["labels first", "labels last"])
def test_the_block_that_pandas_describes_is_skipped_even_without_a_target(tmp_path, is_above, step):
    parts = [births().describe(), births()]
    frame = pd.concat(parts if is_above else parts[::-1]).reset_index()
    frame.iloc[:, ::step].to_csv(tmp_path / "t.csv", index=False)
    assert "Skipped 8 summary rows" in str(tabtrial.inspect(tmp_path / "t.csv")["findings"])


@pytest.mark.parametrize("statistics", [["mean"], ["count", "mean", "std"], ["mean", "sum"], ["min", "mean", "sem"]])
@pytest.mark.parametrize("place", [0, 75, 80], ids=["above", "before five newer rows", "below"])
@pytest.mark.parametrize("target", ["grams", "smokes"])
def test_statistics_without_labels_are_found_by_their_arithmetic(statistics, place, target):
    frame = births()
    block = (frame[:place] if place else frame).agg(statistics).round(2)
    found = tabtrial.inspect(pd.concat([frame[:place], block, frame[place:]], ignore_index=True), target)
    clean = tabtrial.inspect(frame.astype(float), target)
    assert (found["rows"], found["task"], found["columns"]) == (80, clean["task"], clean["columns"])


def test_statistics_are_found_though_a_cell_was_corrected_since():
    frame = pd.concat([births(), births().agg(["count", "mean", "std"]).round(2)], ignore_index=True)
    frame.loc[3, "age"] = np.nan
    assert tabtrial.inspect(frame, "grams")["rows"] == 80


def test_a_row_whose_blanks_were_filled_with_the_means_is_kept():
    frame = births().astype(float)
    frame.loc[len(frame)] = frame.mean().round(2).to_dict() | {"smokes": round(frame.smokes.mean())}
    assert tabtrial.inspect(frame, "smokes")["rows"] == len(frame)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 2), st.integers(11, 300))
def test_ordinary_rows_are_not_taken_for_statistics(seed, n_columns, decimals, n_rows):
    columns = np.random.default_rng(seed).normal(5, 1, (n_columns, n_rows)).round(decimals)
    assert rows_of_statistics(list(columns)) == []
