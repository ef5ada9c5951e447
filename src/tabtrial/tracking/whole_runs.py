"""A finished run, written into a local store in one transaction.

MLflow's client opens twelve sessions for the same rows, which costs as much as a trial on a small table.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy
from mlflow.entities import Metric, Param, RunInfo, RunTag
from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam, SqlRun, SqlTag


class WholeRuns:
    def __init__(self, uri: str) -> None:
        self._engine = sqlalchemy.create_engine(uri, connect_args={"timeout": 20})

    def insert(self, info: RunInfo, metrics: list[Metric], params: list[Param], tags: list[RunTag]) -> None:
        """Each metric's steps come in order."""
        run = _fields(info, "user_id", "status", "start_time", "end_time", "artifact_uri") | {"name": info.run_name}
        run |= {"experiment_id": int(info.experiment_id), "source_type": "UNKNOWN"}
        run |= dict.fromkeys(("source_name", "entry_point_name", "source_version"), "")
        steps = [_fields(metric, "key", "value", "timestamp", "step") for metric in metrics]
        rows: dict[Any, Sequence[dict[str, Any]]] = {
            SqlRun: [run],
            SqlTag: [_fields(tag, "key", "value") for tag in [*tags, RunTag("mlflow.runName", info.run_name)]],
            SqlParam: [_fields(param, "key", "value") for param in params],
            SqlMetric: steps,
            SqlLatestMetric: list({step["key"]: step for step in steps}.values()),
        }
        with self._engine.begin() as connection:
            for model, values in rows.items():
                if values:
                    connection.execute(model.__table__.insert(), [row | {"run_uuid": info.run_id} for row in values])


def _fields(entity: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(entity, name) for name in names}
