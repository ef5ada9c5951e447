"""The saved format: a JSON manifest and one file of arrays. Nothing is pickled."""

import dataclasses
import hashlib
import json
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from . import additive, hazards, parts, stored_rows, trees
from .columns import Column
from .ensemble import Calibration, Ensemble, Member, Output
from .errors import InputError, TabtrialError
from .explain import Background
from .framing import NamedColumn
from .intervals import Interval
from .model import Predictor
from .schema import Schema
from .target import Event, Target

FORMAT_VERSION = 3
FIRST_FORMAT_WITH_CHECKSUM = 3
MANIFEST = "manifest.json"
ARRAYS = "arrays.bin"
# Each array starts on a multiple of so many bytes, so that it can be used where it was read, without a copy.
ALIGNMENT = 64

# These names and their classes' fields are the format: changing one needs a new version and a migration.
KINDS: dict[str, type] = {
    "predictor": Predictor,
    "target": Target,
    "event": Event,
    "schema": Schema,
    "column": Column,
    "background": Background,
    "interval": Interval,
    "ensemble": Ensemble,
    "member": Member,
    "output": Output,
    "calibration": Calibration,
    "curves": parts.Preprocessing,
    "trees": trees.Trees,
    "symmetric_trees": trees.SymmetricTrees,
    "pairs": parts.Pairs,
    "paired": parts.Paired,
    "median_of_trees": trees.MedianOfTrees,
    "clustered_trees": trees.ClusteredTrees,
    "dense": parts.Dense,
    "convolution": parts.Convolution,
    "kernel_machine": stored_rows.KernelMachine,
    "neighbours": stored_rows.Neighbours,
    "hazards": hazards.Hazards,
    "by_period": hazards.ByPeriod,
    "observed_over_expected": hazards.ObservedOverExpected,
    "accelerated_time": hazards.AcceleratedTime,
    "user_estimator": parts.UserEstimator,
    "named_column": NamedColumn,
    "additive": additive.Additive,
    "line": additive.Line,
    "logarithm": additive.Logarithm,
    "curve": additive.Curve,
    "ranges": additive.Ranges,
    "levels": additive.Levels,
    "log_odds": additive.LogOdds,
    "identity": additive.Identity,
    "exponential": additive.Exponential,
    "proportional_hazards": additive.ProportionalHazards,
}
_NAMES = {kind: name for name, kind in KINDS.items()}


class DamagedModelError(TabtrialError):
    """Stored files are missing, or are not as they were written."""

    def __init__(self, place: object, fault: str) -> None:
        super().__init__(
            f"What is stored at {place} is damaged or was deleted: {fault}. "
            "Restore it from a backup, or train the model again."
        )
        self.fault = fault


def _checksum(content: Any, of_arrays: int) -> int:
    """Of the manifest's content and the arrays together. It finds accidents, and is quick enough for every trial."""
    return zlib.crc32(json.dumps(content).encode(), of_arrays)


def _padded(n_bytes: int) -> int:
    return n_bytes + -n_bytes % ALIGNMENT


def save(value: Any, folder: Path) -> None:
    """Write a predictor, or any of its parts in `KINDS`, into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    offsets: dict[bytes, int] = {}
    of_arrays = 0
    with (folder / ARRAYS).open("wb") as arrays:

        def describe(item: Any) -> Any:
            nonlocal of_arrays
            if isinstance(item, np.ndarray):
                data = item.tobytes()
                # Members that share a view hold equal curves, which are stored once.
                key = hashlib.sha256(data).digest()
                if key not in offsets:
                    offsets[key] = arrays.tell()
                    data = data.ljust(_padded(len(data)), b"\0")
                    arrays.write(data)
                    of_arrays = zlib.crc32(data, of_arrays)
                return {"array": [item.dtype.str, item.shape, offsets[key]]}
            if type(item) in _NAMES:
                fields = {field.name: describe(getattr(item, field.name)) for field in dataclasses.fields(item)}
                return {_NAMES[type(item)]: fields}
            if isinstance(item, dict):
                return {"mapping": {key: describe(entry) for key, entry in item.items()}}
            if isinstance(item, list):
                return [describe(entry) for entry in item]
            return item.item() if isinstance(item, np.generic) else item

        content = describe(value)
    manifest = {"format_version": FORMAT_VERSION, "checksum": _checksum(content, of_arrays), "content": content}
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def load(folder: Path) -> Any:
    """What `save` wrote, in this or any earlier format. Raises DamagedModelError if the files have changed since."""
    try:
        return _load(folder)
    except InputError:
        raise
    except FileNotFoundError as error:
        raise DamagedModelError(folder, f"{Path(error.filename).name} is missing") from None
    except (ValueError, TypeError, LookupError, AttributeError):
        raise DamagedModelError(folder, f"{MANIFEST} is unreadable, or does not fit {ARRAYS}") from None


def _migrated(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of formats 1 and 2, as today's classes take them."""
    if "interval_radius" in fields:
        # Every interval had one width.
        radius = fields.pop("interval_radius")
        return fields | {"interval": Interval.constant(radius) if fields["target"].task == "regression" else None}
    # The form of the outputs was not named. A single line was a number, and several were classes.
    if kind not in ("output", "calibration") or "form" in fields:
        return fields
    size = fields["size"] if kind == "output" else len(fields["bias"])
    return fields | {"form": "numbers" if size == 1 else "probabilities"}


def _load(folder: Path) -> Any:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This model is saved in format {manifest['format_version']}, but this tabtrial reads formats up to "
            f"{FORMAT_VERSION}. Upgrade tabtrial."
        )
    data = np.fromfile(folder / ARRAYS, dtype=np.uint8)
    # Either sign is enough, since the damage may have hit the other.
    has_checksum = "checksum" in manifest or manifest["format_version"] >= FIRST_FORMAT_WITH_CHECKSUM
    if has_checksum and manifest["checksum"] != _checksum(manifest["content"], zlib.crc32(data.data)):
        raise DamagedModelError(folder, "its files do not match their checksum")
    ends = [0]

    def build(item: Any) -> Any:
        if isinstance(item, list):
            return [build(entry) for entry in item]
        if not isinstance(item, dict):
            return item
        ((kind, content),) = item.items()
        if kind == "array":
            dtype, shape, offset = content
            array = np.frombuffer(data, dtype, count=math.prod(shape), offset=offset)
            ends.append(offset + _padded(array.nbytes))
            return array.reshape(shape)
        fields = {name: build(entry) for name, entry in content.items()}
        return fields if kind == "mapping" else KINDS[kind](**_migrated(kind, fields))

    value = build(manifest["content"])
    # In formats without a checksum, the size is all that can be checked.
    if len(data) != max(ends):
        raise DamagedModelError(folder, f"{ARRAYS} has {len(data):,} bytes in place of {max(ends):,}")
    return value
