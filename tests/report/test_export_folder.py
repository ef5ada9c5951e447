"""An export replaces the one before it, and nothing else."""

from pathlib import Path

import pytest

from tabtrial import InputError
from tabtrial.report.export_folder import check_page_name, write_export


@pytest.fixture
def export(tmp_path):
    def export(model, *names):
        source = tmp_path / model
        source.mkdir(exist_ok=True)
        for name in ("report.html", *names):
            (source / name).write_text(f"{model} {name}")
        write_export(source / "report.html", [source / name for name in names], tmp_path / "paper.html")
        return {file.name: file.read_text() for file in (tmp_path / "paper-files").glob("[!.]*")}

    return export


def test_another_models_files_go_and_the_users_stay(export, tmp_path):
    export("first", "roc.svg", "metrics.csv")
    (tmp_path / "paper-files/notes.csv").write_text("mine")
    assert export("second", "metrics.csv") == {"metrics.csv": "second metrics.csv", "notes.csv": "mine"}


@pytest.mark.parametrize("name", ["roc.svg", "metrics.csv", "residuals.svg"])
def test_a_users_file_under_a_reports_name_stops_the_export(export, tmp_path, name):
    export("first", "roc.svg", "metrics.csv")
    (tmp_path / "paper-files" / name).write_text("mine")
    before = {file: file.read_text() for file in tmp_path.glob("paper*/*")}
    with pytest.raises(InputError, match=name):
        export("second", "metrics.csv", "residuals.svg")
    assert {file: file.read_text() for file in tmp_path.glob("paper*/*")} == before
    assert (tmp_path / "paper.html").read_text() == "first report.html"


def test_an_export_of_the_first_release_is_known_by_its_page(export, tmp_path):
    (tmp_path / "paper-files").mkdir()
    (tmp_path / "paper-files/roc.svg").write_text("old")
    (tmp_path / "paper.html").write_text('<figure id="roc">')
    assert list(export("second", "metrics.csv")) == ["metrics.csv"]


@pytest.mark.parametrize("name", ["paper.pdf", "paper.PDF", "paper.docx", "paper.html.gz", "."])
def test_html_is_not_written_under_another_formats_name(name):
    with pytest.raises(InputError, match="HTML"):
        check_page_name(Path(name))
