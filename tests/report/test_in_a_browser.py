"""Reports with awkward names, as a real browser draws and prints them."""

import html
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from awkward import CLASSES, LABELS, MARKER, SITE, SITES, STEM, TARGET, awkward
from conftest import required_program
from playwright.sync_api import sync_playwright
from test_designs import searched

from tabtrial.evaluation.intervals import Estimate
from tabtrial.report import figures
from tabtrial.report.document import Document, Figure, Grid
from tabtrial.report.run_report import run_report
from tabtrial.report.svg import Chart, span_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("drawn")]

MEASURE = Path(__file__).with_name("measure.js").read_text()
RUNS = {
    "binary": {"positive": LABELS["ill"], "min_sensitivity": 0.9},
    "multiclass": {},
    "regression": {"models": (), "readable": "curves"},
    "survival": {"event": "has_ended", "models": "cox", "threshold": 0.3, "horizons": "100,200,300,400,500,1000"},
}
# The figures' own, and the wider one that stands in for it on a bare server.
FONTS = ["Arial", "DejaVu Sans"]
DESKTOP = {"width": 1200, "height": 900}
PHONE = {"width": 360, "height": 740}
POINTS_PER_PIXEL = 0.75
# Between the margins of A4, which is narrower than Letter.
PRINTED_PIXELS = 687


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    shared = {"target": TARGET, "subgroups": f"{SITE},age", "test_size": 0.4}
    return {
        task: searched(awkward(task), tmp_path_factory.mktemp(task), **shared, **options)
        for task, options in RUNS.items()
    }


@pytest.fixture(scope="module")
def reports(runs):
    return {task: run_report(run) for task, run in runs.items()} | {"other pages": other_figures()}


def other_figures():
    """Those of `compare`, `features`, `monitor` and the trials, and axes of every size."""
    names = [*CLASSES, MARKER, SITE, "ＷＩＤＥ　ｌｅｔｔｅｒｓ" * 4, "éÅñ " * 30, "Шишки щуки жюри " * 5, "@%" * 40]
    scores = {name: Estimate(0.8, 0.7 - index / 100, 0.9) for index, name in enumerate(names)}
    by_size = {size: Estimate(size, size - 1, size + 1) for size in (1, 2, 3)}
    drawn = [
        figures.bars(dict.fromkeys(names, 12345.0), STEM * 2, STEM * 2, {"Moderate": 10, "Large": 20000}),
        figures.intervals({"default": scores, "tuned": scores, STEM: scores}, SITE, MARKER),
        figures.by_subset_size(dict.fromkeys(names, by_size), MARKER),
        figures.weights_path({name: [0.1, index / 20] for index, name in enumerate(names)}),
        figures.progress([(1, 0.5), (2, 9), (3, 0.4)], [0.5, 0.5, 0.4], SITE),
        figures.roc({}, STEM),
    ]
    for values in ([0], [-1e-9, 3e-9], [1.7e9, 1.7e9 + 40], [-8e14, 2e15], [-98765, -12345], [0.99991, 0.99998]):
        axis = span_of(values, margin=0)
        drawn += [Chart("", axis, "x", axis, "y").svg(), Chart("", axis, "x", rows=names[:2]).svg()]
    blocks = [Figure(f"figure_{index}", svg) for index, svg in enumerate(drawn)]
    # From those that fit a page, past those that just do, to those that do not.
    tables = [pd.DataFrame({f"{place:02}": [123456789] for place in range(width)}) for width in range(8, 14)]
    return Document("", {"": [*blocks, *(Grid(f"table_{table.size}", table, "") for table in tables)]})


@pytest.fixture(scope="module")
def browser():
    program = required_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    page = browser.new_page()

    def opened(report, viewport=DESKTOP, font=FONTS[0]):
        page.set_viewport_size(viewport)
        page.set_content(report.html().replace("Arial, Helvetica", font))
        return page

    yield opened
    page.close()


def measured(page):
    return {found["name"]: found for found in page.locator("figure").evaluate_all(MEASURE)}


def texts_of(page, kind):
    """Those of all the figures of a kind."""
    return [text for name, found in measured(page).items() if name.startswith(kind) for text in found["texts"]]


@pytest.mark.parametrize("font", FONTS)
@pytest.mark.parametrize("name", [*RUNS, "other pages"])
def test_every_text_is_inside_its_figure_and_clear_of_the_rest_and_every_line_has_a_key(reports, show, name, font):
    found = measured(show(reports[name], font=font))
    assert len(found) >= 8
    assert {name: figure["faults"] for name, figure in found.items() if figure["faults"]} == {}


def test_the_measurement_finds_each_kind_of_fault(show):
    chart = Chart("title", (0, 1), "x")
    chart.line((0, 1), (0, 1), "red")
    strays = '<text x="460" y="20">beyond</text><text x="230" y="20">on</text><text x="200" y="150">in</text></svg>'
    faults = measured(show(Document("", {"": [Figure("bad", chart.svg().replace("</svg>", strays))]})))["bad"]["faults"]
    assert faults[:4] == ["outside: beyond", "overlap: on | title", "over the data: in", "no key for the stroke red"]


@pytest.mark.parametrize("kind", ["roc", "precision_recall", "calibration", "decision_curve", "risk_distribution"])
def test_each_of_many_classes_is_named_in_full_once(reports, show, kind):
    labels = Counter(text.partition(": AUC")[0] for text in texts_of(show(reports["multiclass"]), kind))
    assert [labels[label] for label in CLASSES] == [1] * len(CLASSES)


@pytest.mark.parametrize("task", ["binary", "multiclass", "survival"])
def test_shap_and_the_subgroups_name_each_level_in_full(reports, show, task):
    page = show(reports[task])
    assert {SITE, *SITES} <= set(texts_of(page, "subgroups_plot"))
    assert {SITE, *SITES, MARKER, "east", "west", "north", "None"} <= set(texts_of(page, "shap_summary"))


@pytest.mark.parametrize(
    ("task", "kinds"),
    [
        ("binary", ["roc", "precision_recall", "decision_curve", "risk_distribution"]),
        ("survival", ["roc", "decision_curve"]),
    ],
)
def test_the_served_threshold_is_marked(runs, reports, show, task, kinds):
    threshold = runs[task].model.predictor.threshold
    assert threshold != 0.5
    page = show(reports[task])
    assert all(f"Threshold {threshold:.3g}" in texts_of(page, kind) for kind in kinds)


def test_the_mark_on_the_roc_curve_is_at_the_reported_rates(runs, reports, show):
    page = show(reports["binary"])
    x, y, width, height = page.locator("#roc .data path").last.bounding_box().values()
    mark = page.locator("#roc .data polygon").bounding_box()
    rates = [1 - (mark["x"] + mark["width"] / 2 - x) / width, 1 - (mark["y"] + mark["height"] / 2 - y) / height]
    scores = runs["binary"].assessment.scores
    assert rates == pytest.approx([scores["specificity"], scores["recall"]], abs=0.01)


def test_a_horizon_without_curves_is_named(reports, show):
    page = show(reports["survival"])
    drawn = re.findall(r"By (\d+): AUC", " ".join(texts_of(page, "roc")))
    left_out = re.findall(r"\d+", page.get_by_text("No curves are drawn").inner_text().partition(".")[0])
    assert sorted([*drawn, *left_out], key=int) == RUNS["survival"]["horizons"].split(",")


def printed_words(page, paper, folder):
    """Each word of the printed page, with its right edge; and the paper's width. Both are in points."""
    page.pdf(path=folder / "report.pdf", format=paper)
    command = [required_program("pdftotext"), "-bbox", folder / "report.pdf", "-"]
    found = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    words = re.findall(r'xMax="([\d.]+)"[^>]*>([^<]*)</word>', found)
    return [(html.unescape(word), float(edge)) for edge, word in words], float(re.search(r'width="([\d.]+)', found)[1])


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_fourteen_classes_print_whole(reports, show, paper, tmp_path):
    page = show(reports["multiclass"])
    on_screen = " ".join(page.locator("table[id] td, svg text").all_text_contents())
    words, paper_width = printed_words(page, paper, tmp_path)
    assert max(edge for _, edge in words) < paper_width - 36

    def numbers(text):
        return Counter(re.findall(r"\d+(?:\.\d+)?", text))

    printed = " ".join(word for word, _ in words)
    assert numbers(on_screen) - numbers(printed) == {}
    # Each line of the confusion matrix, with its fourteen counts in a row.
    (confusion,) = [
        each for each in reports["multiclass"].sections["Test performance"] if getattr(each, "is_matrix", 0)
    ]
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    lines = " ".join(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert confusion.frame.shape == (14, 15)
    assert all(" ".join(map(str, counts)) in lines for counts in confusion.frame.iloc[:, 1:].to_numpy())


@pytest.mark.parametrize("font", FONTS)
@pytest.mark.parametrize("task", [*RUNS, "other pages"])
def test_on_paper_nothing_is_wider_than_the_page_and_every_column_is_there(reports, show, task, font):
    """A browser would hide the fault by shrinking the whole report, until it could not be read."""
    page = show(reports[task], {"width": PRINTED_PIXELS, "height": 1000}, font)
    on_screen = set(page.locator("th:visible").all_text_contents())
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == PRINTED_PIXELS
    assert set(page.locator("th:visible").all_text_contents()) == on_screen
    assert min(figure["fontSize"] for figure in measured(page).values()) * POINTS_PER_PIXEL > 6.5


@pytest.mark.parametrize("task", RUNS)
def test_a_phone_scrolls_only_tables_sideways_and_keeps_their_labels_in_view(reports, show, task):
    page = show(reports[task], PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert min(figure["fontSize"] for figure in measured(page).values()) > 9
    page.locator(".grid").evaluate_all("grids => grids.forEach(grid => grid.scrollLeft = grid.scrollWidth)")
    in_view = page.locator(":is(caption span, .wide td:first-child, td:last-child):visible")
    edges = in_view.evaluate_all(
        "all => all.map(each => each.getBoundingClientRect()).map(box => [box.left, box.right])"
    )
    assert 0 <= np.min(edges) < np.max(edges) <= PHONE["width"]


def test_every_table_and_figure_has_a_file_of_its_own(reports):
    for report in reports.values():
        blocks = [block for section in report.sections.values() for block in section]
        assert len(report.files()) == 1 + sum(isinstance(block, Figure | Grid) for block in blocks)
