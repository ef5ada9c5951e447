import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabtrial
from tabtrial.config import ReadOptions
from tabtrial.data import limits
from tabtrial.data.formats import layout
from tabtrial.data.reading import read_table
from tabtrial.predictor import cells, dates, numerals

HEADER = ["site", "weight", "cost", "seen", "outcome"]
ROWS = [
    [
        ["Málaga", "Zürich", "None"][n % 3],
        f"{60.5 + n * 1.25}",
        f"{1000 + 37 * n * n}",
        f"2024-03-{n + 1:02}",
        "ab"[n % 2],
    ]
    for n in range(24)
]
ROWS[3][1] = ""


def text(rows=ROWS, separator=",", header=HEADER, end="\n"):
    return "".join(separator.join(row) + end for row in [header, *rows])


def changed(column, change):
    return [[change(cell) if index == column and cell else cell for index, cell in enumerate(row)] for row in ROWS]


def inspected(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tabtrial.inspect(path, **options)


@pytest.fixture
def clean(tmp_path):
    return inspected(tmp_path / "clean.csv", text())["columns"]


def test_clean_file(clean):
    assert clean["site"] == {
        "kind": "category",
        "missing": 0,
        "levels": 3,
        "counts": {"Málaga": 8, "None": 8, "Zürich": 8},
    }
    assert clean["weight"] == {"kind": "number", "missing": 1, "mean": pytest.approx(60.5 + 1.25 * 273 / 23)}
    assert clean["seen"] == {"kind": "date", "missing": 0, "first": "2024-03-01", "last": "2024-03-24"}


SAVED = {
    "bom.csv": text().encode("utf-8-sig"),
    "windows.csv": text(end="\r\n").encode("cp1252"),
    "mac.csv": text(end="\r"),
    "unicode.txt": text(separator="\t").encode("utf-16"),
    "german.csv": text(changed(1, lambda cell: cell.replace(".", ",")), ";"),
    "hint.csv": "sep=|\n" + text(separator="|"),
    "titled.csv": "Herd survey,,,,\n\n" + text() + "\nTotal,1700,,,\nSource: the clinic\n",
    "two_headers.csv": "X1,X2,X3,X4,Y\n" + text(),
    "units.csv": text([["", "kg", "EUR", "date", ""], *ROWS]),
    "one_unit.csv": text([["", "-", "$", "", ""], *ROWS]),
    "typed.csv": text([[*ROWS[0][:4], "a."], [*ROWS[1][:4], "\N{FULLWIDTH LATIN SMALL LETTER B}\0"], *ROWS[2:]]),
    "joined.csv": text(ROWS[:12]) + ",,,,\nSecond region,,,,\n" + text(ROWS[12:]),
    "padded.csv": text(changed(4, lambda cell: f"{cell}  "), header=[f" {name} " for name in HEADER]),
    "trailing.csv": text(end=",\n"),
    "marks.csv": text([[cell or "?" for cell in row] for row in ROWS]),
    "money.csv": text(changed(2, lambda cell: f'"${int(cell):,}"')),
    "percent.csv": text(changed(1, lambda cell: f"{cell}%")),
    "day_first.csv": text(changed(3, lambda cell: f"{cell[8:]}/03/2024")),
    "month_first.csv": text(changed(3, lambda cell: f"3/{int(cell[8:])}/2024")),
    "named_month.csv": text(changed(3, lambda cell: f"{cell[8:]}-Mar-2024")),
    "cased.csv": text([[*ROWS[0][:4], "A "], *ROWS[1:]]),
    "packed.csv.gz": gzip.compress(text().encode()),
    "weka.arff": "% note\n@relation r\n@attribute site {Málaga,Zürich,None}\n@attribute 'weight' real\n"
    "@attribute cost real\n@attribute seen date\n@attribute outcome {a,b}\n@data\n"
    + "".join(",".join(cell or "?" for cell in row) + "\n" for row in ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_file_as_people_save_it_reads_like_the_clean_one(tmp_path, clean, name):
    assert inspected(tmp_path / name, SAVED[name])["columns"] == clean


def test_workbook_parquet_and_zip(tmp_path, clean):
    frame = pd.read_csv(tmp_path / "clean.csv", parse_dates=["seen"], keep_default_na=False, na_values=[""])
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv.zip", index=False)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        frame.head(3).to_excel(book, sheet_name="draft", index=False)
        frame.to_excel(book, sheet_name="final", index=False, startrow=2)
    assert tabtrial.inspect(tmp_path / "t.parquet")["columns"] == clean
    assert tabtrial.inspect(tmp_path / "t.csv.zip")["columns"] == clean
    assert tabtrial.inspect(tmp_path / "t.xlsx", sheet="final")["columns"] == clean
    with pytest.raises(tabtrial.InputError, match=r"'draft', 'final'.*--sheet"):
        tabtrial.inspect(tmp_path / "t.xlsx")


@pytest.mark.parametrize("piece_cells", [1, 35, 500, 10**6])
def test_titles_and_footers_are_found_wherever_a_piece_ends(tmp_path, monkeypatch, piece_cells):
    monkeypatch.setattr(layout, "PIECE_CELLS", piece_cells)
    pages = "Page two,,,,\n".join([text(ROWS * 15)] * 3)
    (tmp_path / "t.csv").write_text(pages + "Total,1,2,,\n" + ",,,,\n" * 200)
    assert read_table(tmp_path / "t.csv", ReadOptions()).frame.to_numpy().tolist() == ROWS * 45


@pytest.mark.parametrize("mark", ["\N{BYTE ORDER MARK}", "\f"])
def test_joined_files_keep_no_header_as_a_row(tmp_path, mark):
    (tmp_path / "t.csv").write_text(text(ROWS * 30) + mark + text(ROWS * 30), encoding="utf-8")
    assert read_table(tmp_path / "t.csv", ReadOptions()).frame.to_numpy().tolist() == ROWS * 60


def test_blocks_lose_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_CELLS", 10)
    (tmp_path / "t.csv").write_text(text(ROWS * 40) + "Total,1,2,,\n")
    assert read_table(tmp_path / "t.csv", ReadOptions()).frame.to_numpy().tolist() == ROWS * 40


@pytest.mark.parametrize(
    ("content", "message", "option"),
    [
        ("a,b\n" + '"1,234",x\n"5,678",y\n' * 3, r"Line 2: '1,234'.*--decimal", {"decimal": "."}),
        ("a,b\n" + "01/02/2024,x\n03/04/2024,y\n" * 3, r"Line 2: '01/02/2024'.*--date-order", {"date_order": "dmy"}),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", r"Line 3 has 2 fields.*--pad-short-rows", {"pad_short_rows": True}),
        ("5.1,3.5,0.2\n4.9,3.0,0.4\n4.7,3.2,0.1\n", r"Line 1 looks like data.*--header-row 0", {"header_row": 0}),
        (text([*ROWS, ["x", "14.6 9", "1", "", "a"]]), r"Line 26: '14.6 9'.*--missing", {"missing": "14.6 9"}),
    ],
)
def test_ambiguity_names_its_line_and_the_option_that_settles_it(tmp_path, content, message, option):
    with pytest.raises(tabtrial.InputError, match=message):
        inspected(tmp_path / "t.csv", content)
    assert inspected(tmp_path / "t.csv", content, **option)["rows"] >= 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,b\n1,2\n3,4,5\n6,7\n8,9\n", "Line 3 has 3 fields"),
        ("t.csv", 'a,b\n1,x\n2,"y\n3,z\n4,w\n', "Line 3"),
        ("t.csv", 'a,b,c,d\n1,"x,2,3\n4,y",5,6\n7,z,8,9\n', "Line 2.*whole rows"),
        ("t.csv", bytes(range(256)) * 20, "not a text table"),
        ("t.csv.gz", gzip.compress(text().encode())[:-30], "damaged"),
        ("t.xlsx", "a,b\n1,2\n", "not a readable workbook"),
        ("t.parquet", "a,b\n1,2\n", "damaged"),
    ],
)
def test_broken_files_are_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(tabtrial.InputError, match=message):
        inspected(tmp_path / name, content)


def test_stray_cells_keep_a_column_numeric_and_are_reported():
    found = tabtrial.inspect(pd.DataFrame({"crp": [*map(str, range(10, 50)), "<5", "n/a", "clotted"]}))
    assert found["columns"]["crp"] == {
        "kind": "number",
        "missing": 2,
        "mean": pytest.approx((sum(range(10, 50)) + 5) / 41),
    }
    assert {finding["code"] for finding in found["findings"]} == {"bounds", "missing_words", "stray_text"}


@pytest.mark.parametrize(
    ("levels", "n_levels", "n_missing"),
    [
        (["None", "mild", "severe"], 3, 0),
        (["EU", "NA", "AS"], 3, 0),
        (["male", "NA", "female"], 2, 10),
        (["AA", "Aa", "aa"], 3, 0),
        (["007", "07", "7"], 3, 0),
        (["2", "4", "more"], 3, 0),
    ],
)
def test_real_values_stay_levels(levels, n_levels, n_missing):
    column = tabtrial.inspect(pd.DataFrame({"x": levels * 10}))["columns"]["x"]
    assert (column["kind"], column["levels"], column["missing"]) == ("category", n_levels, n_missing)


def test_limits_are_refused_before_reading(tmp_path, monkeypatch):
    with pytest.raises(tabtrial.InputError, match="20,000 columns"):
        inspected(tmp_path / "wide.csv", ",".join(f"c{n}" for n in range(20_001)) + "\n" + "1," * 20_000 + "1\n")
    with pytest.raises(tabtrial.InputError, match="10,000,000 rows"):
        inspected(tmp_path / "long.csv.gz", gzip.compress(b"1,2\n" * 11_000_000, 1))
    with pytest.raises(tabtrial.InputError, match="bytes in one line"):
        inspected(tmp_path / "line.csv.gz", gzip.compress(b"0" * 20_000_000, 1))
    with pytest.raises(tabtrial.InputError, match="500 classes"):
        tabtrial.inspect(pd.DataFrame({"x": 1, "y": [f"c{n % 501}" for n in range(2000)]}), "y")
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "a", 1
    book.save(tmp_path / "sparse.xlsx")
    with pytest.raises(tabtrial.InputError, match="cells"):
        tabtrial.inspect(tmp_path / "sparse.xlsx")
    monkeypatch.setitem(limits.LIMITS, "bytes when unpacked", 10_000)
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", "1,2\n" * 5000)
    with pytest.raises(tabtrial.InputError, match="when unpacked"):
        tabtrial.inspect(tmp_path / "t.zip")


@given(st.integers(-(10**11), 10**11), st.integers(0, 4))
def test_numbers_read_back_in_every_convention(whole, decimals):
    value = whole / 10**decimals
    english = f"{value:,.{decimals}f}"
    assert numerals.parse_number(english, "point") == value
    assert numerals.parse_number(english.translate(str.maketrans(",.", ".,")), "comma_grouped") == value
    assert numerals.parse_number(english.replace(",", "\N{NARROW NO-BREAK SPACE}") + " €", "point") == value


@given(st.lists(st.sampled_from(["a", " a", "a.1", "", "b", "Unnamed: 0"]), max_size=8))
def test_cleaned_names_never_collide(names):
    cleaned = cells.clean_names(names)
    assert len(set(cleaned)) == len(names)
    assert cells.clean_names(cleaned) == cleaned


@given(st.dates(np.datetime64("1900-01-01").item(), np.datetime64("2100-01-01").item()))
def test_dates_read_back(day):
    days = float(np.datetime64(day).astype(int))
    for form, order in (
        ("%Y-%m-%d", ""),
        ("%Y/%m/%d", "dmy"),
        ("%d.%m.%Y", "dmy"),
        ("%m/%d/%Y", "mdy"),
        ("%b %d, %Y", ""),
    ):
        assert dates.parse_date(day.strftime(form), order) == days


def test_short_years_and_hours():
    for written, meant in (
        ("15/03/48", "1948-03-15"),
        ("15/03/24", "2024-03-15"),
        ("2024-01-05 8:30", "2024-01-05T08:30"),
    ):
        assert dates.parse_date(written, "dmy") == dates.parse_date(meant, "")


def test_sparse_last_rows_are_data(tmp_path):
    rows = [*ROWS, ['"two\nlines"', "1", "2", "", "a"], ["", "", "", "", "Stage II"]]
    assert inspected(tmp_path / "t.csv", text(rows))["rows"] == 26


def test_every_skipped_row_is_reported(tmp_path):
    found = inspected(tmp_path / "t.csv", text([ROWS[0], [""] * 5, *ROWS[1:]]))
    assert [finding["message"] for finding in found["findings"]] == ["Skipped 1 blank row: line 3."]
