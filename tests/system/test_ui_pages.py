"""A newcomer's walk through the stock MLflow UI, on a local store and on a tracking server."""

import contextlib
import re
from dataclasses import dataclass

import pytest
from conftest import required_program
from playwright.sync_api import expect, sync_playwright
from tables import PROGRAMS, QUICK, cli, free_port, patients, service
from test_services import mlflow_server

import tabtrial

pytestmark = pytest.mark.xdist_group("ui")
expect.set_options(timeout=120_000)

SEARCH = QUICK | {"name": "my table", "trials": 5, "models": "decision_tree", "test_size": 0.3}
MARKUP = "<img src=x> **bold** _slanted_ ~~gone~~ [a](b) `code` @ann :smile: www.example.org http://example.org | a"


@dataclass
class Site:
    home: str
    printed_by_ui: str
    result: tabtrial.RunResult


@pytest.fixture(scope="module", params=["sqlite", "server"])
def site(request, tmp_path_factory):
    """Two versions. The first won, and the second was forced past the gate and then rolled back."""
    folder = tmp_path_factory.mktemp("ui")
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as servers:
        patch.chdir(folder)
        if request.param == "server":
            home = servers.enter_context(mlflow_server(folder))
            patch.setenv("MLFLOW_TRACKING_URI", home)
        result = tabtrial.run(patients(), "outcome", **SEARCH)
        tabtrial.run(patients(), "outcome", **SEARCH | {"trials": 1, "floors": "recall=0.999"})
        tabtrial.promote("my table", 2, force=True)
        tabtrial.rollback("my table", reason=MARKUP)
        if request.param == "server":
            printed = cli("ui").stdout
        else:
            port = free_port()
            home = f"http://127.0.0.1:{port}"
            command = ["sh", "-c", 'exec "$0" ui --port "$1" 2> ui.log', PROGRAMS / "tabtrial", port]
            servers.enter_context(service(command, folder, f"{home}/health"))
            printed = (folder / "ui.log").read_text()
        yield Site(home, printed, result)


@pytest.fixture
def page(site):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=required_program("chromium"))
        page = browser.new_page(viewport={"width": 1900, "height": 1000})
        page.set_default_timeout(120_000)
        page.route(lambda url: url.startswith("http") and not url.startswith(site.home), lambda route: route.abort())
        # MLflow's assistant would have the server look for language models.
        page.route("**/assistant/**", lambda route: route.abort())
        yield page


def follow(page, name):
    """In the same tab, which need not load the UI again."""
    link = page.get_by_role("link", name=name).first
    link.evaluate("link => { link.removeAttribute('target'); link.click() }")


def expect_picture(page, file):
    page.wait_for_function(f"[...document.images].some(each => each.src.includes('{file}') && each.naturalWidth)")


def test_from_the_printed_address_to_a_search_its_study_and_its_versions(site, page):
    address = re.search(r"Runs of my table: (\S+)", site.printed_by_ui)[1]
    assert address.partition("#")[2] == site.result.ui.partition("#")[2]
    page.goto(address)
    shown = page.locator("body")
    expect(shown).to_contain_text("search 2: ")
    expect(page.locator("[role=gridcell][col-id*=Dataset]").first).to_contain_text("training")
    expect(page.locator("[role=gridcell][col-id*=Models]").first).to_contain_text("v2")

    follow(page, "search 1: ")
    expect(shown).to_contain_text("version 1 became the champion")
    expect_picture(page, "progress.svg")
    follow(page, f"Winner: {site.result.best}")
    expect(shown).to_contain_text(f"★ {site.result.best}")
    page.go_back()
    follow(page, re.compile("^Report$"))
    expect(page.frame_locator("iframe").locator("h1")).to_contain_text("my table")
    page.go_back()

    expect(shown).to_contain_text("version 1 became the champion")
    follow(page, re.compile("^decision_tree$"))
    expect(shown).to_contain_text("5 trials of decision_tree")
    expect(shown).to_contain_text("best_so_far")
    expect(shown).to_contain_text("max_depth")
    follow(page, "The score against each hyperparameter")
    page.wait_for_function("[...document.images].some(image => image.naturalWidth === 940)")

    follow(page, re.compile("^Models$"))
    follow(page, re.compile("^version 2$"))
    follow(page, re.compile("^Version 2$"))
    expect(shown).to_contain_text("No longer champion")
    follow(page, re.compile("^Version 1$"))
    standing = page.locator("p", has_text="Champion of my table since")
    expect(standing).to_contain_text(f"rolled back to it ({MARKUP})")
    assert standing.locator("*").count() == 0
    expect(shown).not_to_contain_text("tabtrial rewrites")

    # The first link of this name is the sidebar's, which leads back to the experiments.
    page.get_by_role("link", name="my table", exact=True).last.click()
    expect(shown).to_contain_text("The champion is version 1")
