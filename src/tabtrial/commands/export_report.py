"""`report`: a copy of the page of a search, or of another command, with its figures and tables."""

import re
from pathlib import Path

from tabtrial.predictor.errors import InputError
from tabtrial.report.export_folder import check_page_name, write_export
from tabtrial.tracking.registry import resolve
from tabtrial.tracking.store import KIND_TAG, VERSION_TAG, Run, Store

# By the command that makes a page, the kind of its run.
KINDS = {"compare": "comparison", "features": "features", "evaluate": "evaluation", "monitor": "monitor"}
# These pages are about one version. The others are about a table.
OF_A_VERSION = ("evaluate", "monitor")
RUN_ADDRESS = re.compile(r"runs:/(\w+)/?")
# So much of a run's id tells its files from another's.
SHORT_ID = 8


def export_report(reference: str, output: Path | None, command: str | None) -> Path:
    """Write a page, with its parts in a folder beside it. `command` says whose page, if not that of `run`."""
    if output:
        check_page_name(output)
    store = Store()
    run, stem = _page_of(store, reference, command)
    output = output or Path(f"{stem}-report.html")
    artifacts = run.info.artifact_uri
    with store.fetched(f"{artifacts}/report.html") as page, store.fetched(f"{artifacts}/report") as parts:
        write_export(page, sorted(parts.iterdir()), output)
    return output


def _page_of(store: Store, reference: str, command: str | None) -> tuple[Run, str]:
    """The run that is meant, and a name for its files."""
    if address := RUN_ADDRESS.fullmatch(reference):
        run = store.active_run(address[1])
        if run is None or not _has_page(store, run):
            raise InputError(f"There is no run {address[1]} with a report. Give the run_id of a command's result.")
        return run, f"run-{address[1][:SHORT_ID]}"
    if "@" not in reference and "/" not in reference:
        return _page_of_name(store, reference, command)
    _, version = resolve(store, reference)
    if version is None:
        raise InputError("A report belongs to a registered version. Give NAME, NAME@champion or models:/NAME/3.")
    stem = f"{version.name}-v{version.version}"
    if command in KINDS:
        if command not in OF_A_VERSION:
            raise InputError(f"`{command}` is about a table, and not a version. Give the bare name, {version.name!r}.")
        return _latest(store, version.name, command, version.version), f"{stem}-{command}"
    run = store.active_run(version.run_id) if version.run_id else None
    if run is None or not _has_page(store, run):
        raise InputError(
            f"Version {version.version} of {version.name!r} has no report: tabtrial did not make it, or its run "
            "was interrupted or deleted."
        )
    return run, stem


def _page_of_name(store: Store, name: str, command: str | None) -> tuple[Run, str]:
    # This also refuses a name that is not known.
    searches = store.searches(name, with_deleted=True)
    if command in KINDS:
        return _latest(store, name, command), f"{name}-{command}"
    if not searches and (others := [each for each in KINDS if _newest(store, name, each)]):
        raise InputError(f"{name!r} has no search. For its other pages, pass --of {' or --of '.join(others)}.")
    return store.latest_search(name), name


def _latest(store: Store, name: str, command: str, version: str | None = None) -> Run:
    if run := _newest(store, name, command, version):
        return run
    what = f"Version {version} of {name!r}" if version else repr(name)
    raise InputError(f"{what} has no page of `{command}`. Run `tabtrial {command}` first.")


def _newest(store: Store, name: str, command: str, version: str | None = None) -> Run | None:
    experiment = store.client.get_experiment_by_name(name)
    if experiment is None:
        return None
    condition = f"tags.`{KIND_TAG}` = '{KINDS[command]}' and attributes.status = 'FINISHED'"
    if version:
        condition += f" and tags.`{VERSION_TAG}` = '{version}'"
    return next(store.runs(experiment.experiment_id, condition), None)


def _has_page(store: Store, run: Run) -> bool:
    return store.exists(f"{run.info.artifact_uri}/report.html")
