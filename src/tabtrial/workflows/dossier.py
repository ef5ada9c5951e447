"""What is known of a registered version: its lineage, and how it fared in the run that made it.

Tags show these facts in MLflow's UI, where anyone may delete them, so the model's own files hold them too.
"""

import contextlib
import json
import zlib

from tabtrial.evaluation.lineage import Lineage
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.tracking import packaging
from tabtrial.tracking.failures import is_outage
from tabtrial.tracking.registry import ModelVersion, location
from tabtrial.tracking.store import Store

LINEAGE_FILE = "lineage.json"
TAGS_FILE = "tags.json"
METRIC_TAG = "tabtrial.metric"
BLOCKERS_TAG = "tabtrial.gate.blockers"


def is_ours(store: Store, version: ModelVersion) -> bool:
    """False for a version that something else than tabtrial registered."""
    if version.tags.keys() & {METRIC_TAG, BLOCKERS_TAG}:
        return True
    try:
        return store.exists(f"{location(store, version)}/{packaging.DATA_FOLDER}/{LINEAGE_FILE}")
    except Exception as error:
        if is_outage(error):
            raise
        # Another tool's model may lie where this process has no driver or no rights.
        return False


def read_lineage(store: Store, version: ModelVersion) -> Lineage | None:
    """None for a version that tabtrial did not make. Raises DamagedModelError if the record is unreadable."""
    if not is_ours(store, version):
        return None
    document = packaging.read_document(store, location(store, version), LINEAGE_FILE)
    try:
        lineage = Lineage(**document)
        lineage.was_trained()
        lineage.was_tested()
    except (TypeError, ValueError, zlib.error):
        raise DamagedModelError(f"models:/{version.name}/{version.version}", f"{LINEAGE_FILE} is unreadable") from None
    return lineage


def intact_lineage(store: Store, version: ModelVersion) -> Lineage | None:
    """As `read_lineage`, for callers that can do without a version that is damaged or gone."""
    with contextlib.suppress(DamagedModelError):
        return read_lineage(store, version)
    return None


def first_tag(store: Store, version: ModelVersion, key: str) -> str | None:
    """A tag that the version was registered with, even if it has been deleted since."""
    if key in version.tags:
        return str(version.tags[key])
    if is_ours(store, version):
        # Version 0.1.0 did not write the file.
        with contextlib.suppress(DamagedModelError):
            return dict(packaging.read_document(store, location(store, version), TAGS_FILE)).get(key)
    return None


def metric_of(store: Store, version: ModelVersion) -> str | None:
    """The metric that the version's search optimised, or None if no record of it is left."""
    if metric := first_tag(store, version, METRIC_TAG):
        return metric
    run = store.active_run(version.run_id) if version.run_id else None
    return run.data.params.get("metric") if run else None


def blockers_of(store: Store, version: ModelVersion) -> list[str]:
    """The reasons against promotion that the version's own run found."""
    if not is_ours(store, version):
        return ["it was not made by tabtrial"]
    try:
        return list(json.loads(first_tag(store, version, BLOCKERS_TAG) or ""))
    except (TypeError, ValueError):
        return ["the record of the checks that it passed was deleted or edited"]
