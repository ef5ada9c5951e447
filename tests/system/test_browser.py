from pathlib import Path

import pytest
from conftest import MARKUP_COLUMN, MARKUP_LABEL, required_program
from playwright.sync_api import expect, sync_playwright
from tables import PROGRAMS, free_port, service
from test_main_job import runs_of

pytestmark = pytest.mark.xdist_group("project")
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    program = required_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page(viewport={"width": 1500, "height": 1000})


def assert_markup_is_text(report):
    expect(report.locator("#columns")).to_contain_text(MARKUP_COLUMN)
    expect(report.locator("#confusion")).to_contain_text(MARKUP_LABEL)
    expect(report.locator("#roc")).to_contain_text(MARKUP_LABEL)
    assert report.locator("img, b, script").count() == 0
    assert report.locator("figure svg").count() >= 9


def test_report_opens_from_disk_with_no_request_or_error(project, page):
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.goto(address := Path(project.result["report"]).as_uri())
    assert_markup_is_text(page)
    assert (requested, errors) == ([address], [])


def test_report_and_roc_preview_in_the_mlflow_ui(project, page):
    port, from_report, errors = free_port(), [], []
    home = f"http://127.0.0.1:{port}"
    page.route(lambda url: url.startswith("http") and not url.startswith(home), lambda route: route.abort())
    page.on("request", lambda r: r.frame.parent_frame and not r.url.startswith("blob:") and from_report.append(r.url))
    page.on("console", lambda message: message.location["url"].startswith("blob:") and errors.append(message.text))
    with service([PROGRAMS / "tabtrial", "ui", "--port", port], project.folder, f"{home}/health"):
        page.goto(f"{home}/#/experiments/1/runs/{project.result['run_id']}/artifacts/report.html")
        assert_markup_is_text(page.frame_locator("iframe"))
        assert (from_report, errors) == ([], [])
        trial = next(run for run in runs_of(project.folder, "trial")[1] if run.data.tags["tabtrial.trial"] == "blend-0")
        page.goto(f"{home}/#/experiments/1/runs/{trial.info.run_id}/artifacts/roc.svg")
        page.wait_for_function("[...document.images].some(image => image.naturalWidth === 470)", timeout=60_000)
