"""A run's data as an MLflow dataset input: its source, digest and column names, and none of its rows."""

import json

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag, Run

from tabtrial.data.sources import Source
from tabtrial.tracking.store import Store

# Within MLflow's limits on a dataset's fields.
DIGEST_LENGTH = 32
MOST_COLUMNS = 2000
MOST_NAME_CHARACTERS = 60
MOST_PLACE_CHARACTERS = 8000
# By NumPy's kind. A cell of a text file is a string, whatever it spells.
TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double", "M": "datetime"}


def log_dataset(store: Store, run: Run, source: Source, rows: pd.DataFrame, digest: str, context: str) -> None:
    """Record that a run used these rows for `context`, such as "training". Repeating it changes nothing."""
    columns = [
        {"type": TYPES.get(dtype.kind, "string"), "name": str(name)[:MOST_NAME_CHARACTERS], "required": False}
        for name, dtype in rows.dtypes.iloc[:MOST_COLUMNS].items()
    ]
    dataset = Dataset(
        name=source.name,
        digest=digest[:DIGEST_LENGTH],
        source_type=source.kind,
        source=json.dumps({key: text[:MOST_PLACE_CHARACTERS] for key, text in source.place.items()}),
        schema=json.dumps({"mlflow_colspec": columns}),
        profile=json.dumps({"num_rows": len(rows), "num_elements": int(rows.size)}),
    )
    store.client.log_inputs(run.info.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])])
