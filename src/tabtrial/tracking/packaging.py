"""A predictor as an MLflow model that carries its own code and pinned requirements."""

import hashlib
import json
import tempfile
import zlib
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.entities import Run
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from tabtrial.predictor import storage
from tabtrial.predictor.errors import InputError, redacted
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.parts import UserEstimator
from tabtrial.predictor.registration import WITH_VERSION, read_registration
from tabtrial.tracking.store import Store

# All that the copied code imports. No training library is among them.
SERVING_PACKAGES = ("mlflow", "numpy", "pandas", "pyarrow", "numba", "scipy", "python-dateutil", "threadpoolctl")
DATA_FOLDER = "data/tabtrial"
# Made-up rows and their outputs, by which a stored model can be verified at any later time.
EXAMPLE_FILE = "example.json"
CHECKSUM_KEY = "checksum"
# Enough of a digest to tell apart the releases whose models one process loads.
CODE_DIGEST_LENGTH = 12


def signature(predictor: Predictor) -> ModelSignature:
    """Inputs are untyped: MLflow's casts would change cells before the model could read them as in training."""
    label_types = {bool: "boolean", int: "long", float: "double", str: "string"}
    prediction, *numbers = predictor.reply.columns
    outputs = [ColSpec(label_types[predictor.reply.prediction_type], prediction)]
    outputs += [ColSpec("double", name) for name in numbers]
    inputs = []
    for column in predictor.schema.columns:
        # MLflow passes on only the columns that are named exactly, so the training table's own label is listed too.
        names = [name for name in (column.name, column.label) if name is not None]
        inputs += [ColSpec(AnyType(), name, required=column.label is None) for name in names]
    # MLflow takes the label 0 for no name and uses the position instead, so it must come first.
    inputs.sort(key=lambda spec: spec.name != 0)
    return ModelSignature(Schema(inputs), Schema(outputs), ParamSchema([ParamSpec(WITH_VERSION, "boolean", False)]))


def _requirements(predictor: Predictor) -> list[str]:
    packages = set(SERVING_PACKAGES)
    for part in predictor.ensemble.parts:
        if isinstance(part, UserEstimator):
            providers = metadata.packages_distributions()
            packages |= {"skops", "scikit-learn"}
            packages |= {name for kind in part.trusted_types for name in providers.get(kind.partition(".")[0], [])}
    return [f"{name}=={metadata.version(name)}" for name in sorted(packages - {"tabtrial"})]


def _code_files() -> dict[str, bytes]:
    root = Path(__file__).parent.parent
    sources = [*sorted((root / "predictor").glob("*.py")), root / "tracking" / "pyfunc_loader.py"]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in sources}


def code_package() -> str:
    """The name of a new model's copy of the code. Made from its content, it shadows neither tabtrial nor another's."""
    digest = hashlib.sha256(b"".join(_code_files().values())).hexdigest()[:CODE_DIGEST_LENGTH]
    return f"tabtrial_model_{digest}"


def _copy_code(folder: Path) -> Path:
    files = _code_files()
    package = folder / code_package()
    for name, content in (files | {"__init__.py": b"", "tracking/__init__.py": b""}).items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_bytes(content)
    return package


def log_model(
    store: Store, run: Run, path: str, predictor: Predictor, documents: dict[str, Any], baselines: dict[str, Predictor]
) -> str:
    """Upload the model with `documents` as JSON files and `baselines` beside its data, and return its URI."""
    example = predictor.schema.made_up_rows()
    expected = predictor.outputs(predictor.schema.read(example))
    documents = documents | {EXAMPLE_FILE: {"rows": as_request(example), "outputs": expected.tolist()}}
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "tabtrial")
        model = Path(scratch, "model")
        package = _copy_code(Path(scratch))
        storage.save(predictor, data)
        for name, baseline in baselines.items():
            storage.save(baseline, data / name)
        for name, content in documents.items():
            (data / name).write_text(json.dumps(with_checksum(content)), encoding="utf-8")
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=f"{package.name}.tracking.pyfunc_loader",
            data_path=str(data),
            code_paths=[str(package)],
            pip_requirements=_requirements(predictor),
            mlflow_model=mlflow.models.Model(run_id=run.info.run_id, signature=signature(predictor)),
            uv_project_path=scratch,  # Otherwise the lock file of whatever project the user is in would be copied.
        )
        (model / "serving_input_example.json").write_text(json.dumps({"dataframe_split": as_request(example)}))
        store.upload(run, model, path)
    return f"{run.info.artifact_uri}/{path}"


def as_request(frame: pd.DataFrame) -> dict[str, Any]:
    """Rows in the `dataframe_split` form, with every digit kept."""
    cells = frame.to_numpy(object, na_value=None).tolist()
    plain = [[_plain(cell) for cell in row] for row in cells]
    return {"columns": list(frame.columns), "data": json.loads(json.dumps(plain, default=str))}


def _plain(cell: object) -> object:
    if isinstance(cell, np.number | np.bool_):
        return cell.item()
    return cell


def load_model(store: Store, uri: str, baseline: str = "") -> Predictor:
    """The predictor of the model at `uri`, or its named `baseline`. The model's own copy of the code is not run."""
    with store.fetched(uri) as folder:
        return load_folder(folder, baseline)


def load_folder(folder: Path, baseline: str = "") -> Predictor:
    """As `load_model`, from a local folder. Raises InputError if it holds another kind of model."""
    if not (folder / DATA_FOLDER).is_dir():
        raise InputError(f"{folder} does not hold a model that tabtrial made.")
    predictor: Predictor = storage.load(folder / DATA_FOLDER / baseline)
    predictor.name, predictor.version = read_registration(folder / DATA_FOLDER)
    return predictor


def with_checksum(document: dict[str, Any]) -> dict[str, Any]:
    """A document as it is stored beside a model."""
    return document | {CHECKSUM_KEY: zlib.crc32(json.dumps(document).encode())}


def read_document(store: Store, uri: str, name: str) -> Any:
    """One of a model's documents. Raises DamagedModelError if it has changed; before format 3 that cannot be told."""
    stored = store.read_json(f"{uri}/{DATA_FOLDER}/{name}")
    if not isinstance(stored, dict) or CHECKSUM_KEY not in stored:
        return stored
    document = {key: value for key, value in stored.items() if key != CHECKSUM_KEY}
    if with_checksum(document)[CHECKSUM_KEY] != stored[CHECKSUM_KEY]:
        raise storage.DamagedModelError(redacted(uri), f"{name} does not match its checksum")
    return document
