"""`report`: a copy of a search's report, with its figures and tables."""

import mimetypes
import re
import shutil
from pathlib import Path

from tabtrial.predictor.errors import InputError
from tabtrial.tracking.registry import resolve
from tabtrial.tracking.store import Run, Store

# Lists what an export put into its folder, so that the next one removes those files and none of the user's.
LISTING = ".exported"
# In a page, each figure and table is anchored by its file's name.
ANCHOR = re.compile(r'<(figure|table) id="([^"]+)"')
SUFFIX_OF = {"figure": ".svg", "table": ".csv"}


def export_report(model: str, output: Path | None) -> Path:
    """Write the report of a version, or of a bare name's latest search, with its parts in a folder beside it."""
    store = Store()
    run, stem = _search_of(store, model)
    output = output or Path(f"{stem}-report.html")
    if mimetypes.guess_type(output.name)[0] not in (None, "text/html") or output.is_dir():
        raise InputError(
            f"A report is an HTML page, so it cannot be written as {output}. Give a name that ends in .html; "
            "a browser can print the page as a PDF."
        )
    folder = output.with_name(f"{output.stem}-files")
    artifacts = run.info.artifact_uri
    with store.fetched(f"{artifacts}/report.html") as page, store.fetched(f"{artifacts}/report") as parts:
        _remove_earlier_export(output, folder)
        shutil.copytree(parts, folder, dirs_exist_ok=True)
        (folder / LISTING).write_text("\n".join(part.name for part in parts.iterdir()), encoding="utf-8")
        shutil.copyfile(page, output)
    return output


def _search_of(store: Store, model: str) -> tuple[Run, str]:
    """The search that is meant, and a name for its files."""
    if "@" not in model and "/" not in model:
        return store.latest_search(model), model
    _, version = resolve(store, model)
    if version is None:
        raise InputError("A report belongs to a registered version. Give NAME, NAME@champion or models:/NAME/3.")
    run = store.active_run(version.run_id) if version.run_id else None
    if run is None or not store.exists(f"{run.info.artifact_uri}/report.html"):
        raise InputError(
            f"Version {version.version} of {version.name!r} has no report: tabtrial did not make it, or its run "
            "was interrupted or deleted."
        )
    return run, f"{version.name}-v{version.version}"


def _remove_earlier_export(page: Path, folder: Path) -> None:
    names: set[str] = set()
    if (folder / LISTING).is_file():
        names.update((folder / LISTING).read_text(encoding="utf-8").splitlines())
    elif page.is_file():
        # Earlier releases wrote no listing.
        anchors = ANCHOR.findall(page.read_text(encoding="utf-8", errors="replace"))
        names.update(name + SUFFIX_OF[element] for element, name in anchors)
    for file in folder.glob("*"):
        if file.name in names:
            file.unlink()
