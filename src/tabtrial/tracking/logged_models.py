"""A version's line in its experiment's Models tab, and in the Models column of the runs."""

import json
from collections.abc import Sequence

from mlflow.entities import LoggedModel, LoggedModelOutput, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_IS_EXTERNAL, MLFLOW_MODEL_VERSIONS

from tabtrial.tracking.entry import DESCRIPTION_TAG, Entry, tag_text
from tabtrial.tracking.outages import retry_during_outage
from tabtrial.tracking.store import KIND_TAG, Store, if_permitted


def models_of(store: Store, run: Run) -> list[LoggedModel]:
    """The logged models that tabtrial made for a run, oldest first."""
    try:
        found = store.client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run.info.run_id}'")
    except MlflowException as error:
        if _is_unsupported(error):
            return []
        raise
    ours = [model for model in found if KIND_TAG in model.tags]
    return sorted(ours, key=lambda model: model.creation_timestamp)


def list_version(store: Store, run: Run, version: ModelVersion, description: str, scores: Sequence[str]) -> None:
    """Give a run's version a logged model, with the run's metrics of these names. Repeating it changes nothing.

    It is of the kind that MLflow calls external: the files stay in the run, so they are not stored twice.
    """
    tags = {
        KIND_TAG: "version",
        MLFLOW_MODEL_IS_EXTERNAL: "true",
        MLFLOW_MODEL_VERSIONS: json.dumps([{"name": version.name, "version": int(version.version)}]),
        DESCRIPTION_TAG: tag_text(description),
    }

    def listed() -> None:
        if not models_of(store, run):
            store.client.create_logged_model(
                run.info.experiment_id, f"version {version.version}", run.info.run_id, tags
            )
        # A request that a proxy sent twice leaves a twin.
        model, *twins = models_of(store, run)
        for twin in twins:
            with if_permitted():
                store.client.delete_logged_model(twin.model_id)
        if model.status != "READY":
            _complete(store, run, model, scores)

    try:
        retry_during_outage(listed, store.uri)
    except MlflowException as error:
        if not _is_unsupported(error):
            raise


def _complete(store: Store, run: Run, model: LoggedModel, scores: Sequence[str]) -> None:
    """The status comes last, so a model that is ready is whole."""
    run = store.client.get_run(run.info.run_id)
    if not (run.outputs and run.outputs.model_outputs):
        store.client.log_outputs(run.info.run_id, [LoggedModelOutput(model.model_id, step=0)])
    if values := {name: run.data.metrics[name] for name in scores if name in run.data.metrics}:
        # A model's metrics are its run's too. With the stamp that they have there, the run does not get them twice.
        stamp = max(point.timestamp for point in store.client.get_metric_history(run.info.run_id, min(values)))
        metrics, _, _ = Entry(metrics=values).batch(stamp, model.model_id)
        store.client.log_batch(run.info.run_id, metrics, synchronous=True)
    store.client.finalize_logged_model(model.model_id, "READY")


def _is_unsupported(error: MlflowException) -> bool:
    """A server from before MLflow 3 has no logged models, and a run can do without one."""
    return bool(error.error_code == "ENDPOINT_NOT_FOUND")
