"""What is known of a registered version: its provenance, and how it fared in the run that made it.

The model's own files hold these facts. Tags show a few in MLflow's UI, where anyone may delete them; earlier releases
made tags of them all.
"""

import contextlib
import json
import zlib
from collections.abc import Iterable, Iterator
from functools import partial

from tabtrial.data.history import History
from tabtrial.data.ledger import Ledger
from tabtrial.data.provenance import Provenance
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.registry.contestants import Contestant, OwnModel
from tabtrial.registry.incumbent import Incumbent
from tabtrial.registry.ledger_key import KEY_FILE, KEY_VARIABLE, known_keys
from tabtrial.tracking import packaging
from tabtrial.tracking.environment import database_of, project_folder, registry_uri
from tabtrial.tracking.failures import is_outage
from tabtrial.tracking.foreign import ForeignModel
from tabtrial.tracking.registry import ModelVersion, Registry, location
from tabtrial.tracking.store import Store

PROVENANCE_FILE = "lineage.json"
# Beside the model's folder, so that no server has to download it.
LEDGER_FILE = "ledger.bin"
REFERENCE_FILE = "reference.json"
LINEAR_FOLDER = "linear"
TAGS_FILE = "tags.json"
METRIC_TAG = "tabtrial.metric"
BLOCKERS_TAG = "tabtrial.gate.blockers"
REASON_TAG = "tabtrial.gate.reason"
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


def read_history(store: Store, version: ModelVersion) -> History:
    """What can be told of the version's rows. Raises DamagedModelError if its provenance is unreadable."""
    if (provenance := read_provenance(store, version)) is None:
        return History(version=int(version.version))
    return History(provenance, partial(_ledger, store, version, provenance), int(version.version))


def intact_histories(store: Store, versions: Iterable[ModelVersion]) -> Iterator[History]:
    """The histories of those of the versions that are tabtrial's own, and neither damaged nor gone."""
    for version in versions:
        with contextlib.suppress(DamagedModelError):
            if (history := read_history(store, version)).provenance:
                yield history


def ledger_owner(provenance: Provenance) -> str:
    """What ties a ledger to its version's table and split."""
    return provenance.fingerprint + provenance.trained + provenance.tested


def _ledger(store: Store, version: ModelVersion, provenance: Provenance) -> Ledger | str:
    if provenance.unordered_fingerprint is None:
        return "it was made before versions kept a ledger of their rows"
    keys = known_keys(store.folder)
    if not keys:
        return f"the key to its ledger is neither in {KEY_VARIABLE} nor in {KEY_FILE}"
    try:
        with store.fetched(f"{location(store, version).rpartition('/')[0]}/{LEDGER_FILE}") as path:
            sealed = path.read_bytes()
    except DamagedModelError:
        return "its ledger is gone"
    opened = (Ledger.opened(sealed, key, ledger_owner(provenance)) for key in keys)
    return next(filter(None, opened), f"its ledger is damaged, or has another key than {KEY_VARIABLE} or {KEY_FILE}")


def load_contestant(store: Store, version: ModelVersion) -> Contestant:
    """The version's model, for the gate. Raises InputError or DamagedModelError if it cannot be loaded."""
    if not is_ours(store, version):
        return Incumbent(ForeignModel(store, location(store, version)))
    return OwnModel(packaging.load_model(store, location(store, version)))


def inheritable_splits(name: str) -> list[History]:
    """The versions whose split a new run of this name may keep: the champion, then the latest."""
    # An unfit key is refused now, and not after the search.
    known_keys(project_folder())
    if (database := database_of(registry_uri())) and not database.exists():
        return []
    store = Store(create=True)
    registry = Registry(store, name)
    versions = filter(None, [registry.champion(), *reversed(registry.versions()[-N_LATEST:])])
    return list(intact_histories(store, {int(version.version): version for version in versions}.values()))


def first_tag(store: Store, version: ModelVersion, key: str) -> str | None:
    """A fact that the version was registered with: from its tag, or from its files if there is no such tag."""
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


def min_sensitivity_of(store: Store, version: ModelVersion) -> float | None:
    """The --min-sensitivity of the version's search, if it had one and its run is still there."""
    run = store.active_run(version.run_id) if version.run_id else None
    asked = run.data.params.get("min_sensitivity") if run else None
    return float(asked) if asked else None


def blockers_of(store: Store, version: ModelVersion) -> list[str]:
    """The reasons against promotion that the version's own run found."""
    if not is_ours(store, version):
        return ["it was not made by tabtrial"]
    try:
        return list(json.loads(first_tag(store, version, BLOCKERS_TAG) or ""))
    except (TypeError, ValueError):
        return ["the record of the checks that it passed was deleted or edited"]
