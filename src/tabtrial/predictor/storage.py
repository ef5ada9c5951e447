"""The saved format: a JSON manifest and one file of arrays. Nothing is pickled."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from . import parts
from .columns import Column
from .ensemble import Calibration, Ensemble, Member, Output
from .errors import InputError
from .explain import Background
from .model import Predictor, Target
from .schema import Schema

FORMAT_VERSION = 2
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
ALIGNMENT = 64

# These names and their classes' fields are the format: changing one needs a new version and a migration.
KINDS: dict[str, type] = {
    "predictor": Predictor,
    "target": Target,
    "schema": Schema,
    "column": Column,
    "background": Background,
    "ensemble": Ensemble,
    "member": Member,
    "output": Output,
    "calibration": Calibration,
    "curves": parts.Curves,
    "trees": parts.Trees,
    "symmetric_trees": parts.SymmetricTrees,
    "pairs": parts.Pairs,
    "paired": parts.Paired,
    "median_of_trees": parts.MedianOfTrees,
    "clustered_trees": parts.ClusteredTrees,
    "dense": parts.Dense,
    "convolution": parts.Convolution,
    "kernel_machine": parts.KernelMachine,
    "neighbours": parts.Neighbours,
    "user_estimator": parts.UserEstimator,
}
_NAMES = {kind: name for name, kind in KINDS.items()}


def save(value: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    offsets: dict[bytes, int] = {}
    with (folder / ARRAYS).open("wb") as arrays:

        def describe(item: Any) -> Any:
            if isinstance(item, np.ndarray):
                data = item.tobytes()
                # Members that share a view hold equal curves, which are stored once.
                key = hashlib.sha256(data).digest()
                if key not in offsets:
                    offsets[key] = arrays.tell()
                    arrays.write(data + bytes(-len(data) % ALIGNMENT))
                return {"array": [item.dtype.str, item.shape, offsets[key]]}
            if type(item) in _NAMES:
                fields = {field.name: describe(getattr(item, field.name)) for field in dataclasses.fields(item)}
                return {_NAMES[type(item)]: fields}
            if isinstance(item, dict):
                return {"mapping": {key: describe(entry) for key, entry in item.items()}}
            if isinstance(item, list):
                return [describe(entry) for entry in item]
            return item.item() if isinstance(item, np.generic) else item

        manifest = {"format_version": FORMAT_VERSION, "content": describe(value)}
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def load(folder: Path) -> Any:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This model is saved in format {manifest['format_version']}, but this tabtrial reads formats up to "
            f"{FORMAT_VERSION}. Upgrade tabtrial."
        )
    data = np.fromfile(folder / ARRAYS, dtype=np.uint8)

    def build(item: Any) -> Any:
        if isinstance(item, list):
            return [build(entry) for entry in item]
        if not isinstance(item, dict):
            return item
        ((kind, content),) = item.items()
        if kind == "array":
            dtype, shape, offset = content
            return np.frombuffer(data, dtype, count=int(np.prod(shape)), offset=offset).reshape(shape)
        fields = {name: build(entry) for name, entry in content.items()}
        return fields if kind == "mapping" else KINDS[kind](**fields)

    return build(manifest["content"])
