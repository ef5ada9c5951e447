"""What is known of a registered version: its provenance, and how it fared in the run that made it.

Tags show these facts in MLflow's UI, where anyone may delete them, so the model's own files hold them too.
"""

import contextlib
import json
import zlib

import numpy as np

from tabtrial.data.provenance import Provenance
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.registry.contestants import Contestant, OwnModel
from tabtrial.tracking import packaging
from tabtrial.tracking.environment import database_of, registry_uri
from tabtrial.tracking.failures import is_outage
from tabtrial.tracking.registry import ModelVersion, Registry, location
from tabtrial.tracking.store import Store

PROVENANCE_FILE = "lineage.json"
REFERENCE_FILE = "reference.json"
LINEAR_FOLDER = "linear"
TAGS_FILE = "tags.json"
METRIC_TAG = "tabtrial.metric"
BLOCKERS_TAG = "tabtrial.gate.blockers"
# Beside the champion, so many of the latest versions are asked for a split to inherit.
N_LATEST = 5


def is_ours(store: Store, version: ModelVersion) -> bool:
    """False for a version that something else than tabtrial registered."""
    if version.tags.keys() & {METRIC_TAG, BLOCKERS_TAG}:
        return True
    try:
        return store.exists(f"{location(store, version)}/{packaging.DATA_FOLDER}/{PROVENANCE_FILE}")
    except Exception as error:
        if is_outage(error):
            raise
        # Another tool's model may lie where this process has no driver or no rights.
        return False


def read_provenance(store: Store, version: ModelVersion) -> Provenance | None:
    """None for a version that tabtrial did not make. Raises DamagedModelError if the record is unreadable."""
    if not is_ours(store, version):
        return None
    document = packaging.read_document(store, location(store, version), PROVENANCE_FILE)
    try:
        provenance = Provenance(**document)
        provenance.was_trained()
        provenance.was_tested()
    except (TypeError, ValueError, zlib.error):
        raise DamagedModelError(
            f"models:/{version.name}/{version.version}", f"{PROVENANCE_FILE} is unreadable"
        ) from None
    return provenance


def intact_provenance(store: Store, version: ModelVersion) -> Provenance | None:
    """As `read_provenance`, for callers that can do without a version that is damaged or gone."""
    with contextlib.suppress(DamagedModelError):
        return read_provenance(store, version)
    return None


def load_contestant(store: Store, version: ModelVersion) -> Contestant:
    """The version's model, for the gate."""
    return OwnModel(packaging.load_model(store, location(store, version)))


def inheritable_splits(name: str) -> list[Provenance]:
    """The splits that a new run of this name may keep: the champion's, then the latest versions'."""
    if (database := database_of(registry_uri())) and not database.exists():
        return []
    store = Store(create=True)
    registry = Registry(store, name)
    versions = filter(None, [registry.champion(), *reversed(registry.versions()[-N_LATEST:])])
    found = list(filter(None, (intact_provenance(store, version) for version in versions)))

    def rows_in_agreement(later: Provenance) -> int:
        agrees = np.array_equal(later.was_tested()[: found[0].n_rows], found[0].was_tested())
        return later.n_rows if agrees else 0

    # A later version that kept the champion's split knows the sides of more rows, so it comes first.
    return sorted(found, key=lambda provenance: -rows_in_agreement(provenance))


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
