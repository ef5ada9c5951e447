"""What goes into one run, and its form in MLflow."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag

# What every kind of MLflow store accepts. It refuses a whole batch for one value that is longer.
MOST_NAME_CHARACTERS = 240
MOST_PARAM_CHARACTERS = 6000
MOST_TAG_CHARACTERS = 5000
# MLflow keeps a run's name and its description as tags.
NAME_TAG = "mlflow.runName"
DESCRIPTION_TAG = "mlflow.note.content"


@dataclass
class Entry:
    """What `Store.log` adds to a run. `series` are metrics with a value at each step; `files` go by their paths.

    A `name` or a `description` in Markdown replaces the run's own, unless it is empty.
    """

    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    series: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)
    files: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    description: str = ""

    def batch(self, stamp: int, model_id: str | None = None) -> tuple[list[Metric], list[Param], list[RunTag]]:
        """The arguments of MLflow's `log_batch`, within its limits. `stamp` is the time in milliseconds.

        With `model_id`, the metrics are those of that logged model too.
        """
        series = {key: {0: value} for key, value in self.metrics.items()} | dict(self.series)
        metrics = [
            Metric(key, float(value), stamp, step, model_id)
            for key, values in _safely_named(series).items()
            for step, value in sorted(values.items())
            if math.isfinite(value)
        ]
        params = [Param(key, str(value)[:MOST_PARAM_CHARACTERS]) for key, value in _safely_named(self.params).items()]
        given = {key: text for key, text in ((NAME_TAG, self.name), (DESCRIPTION_TAG, self.description)) if text}
        tags = [RunTag(key, tag_text(value)) for key, value in (self.tags | given).items()]
        return metrics, params, tags

    def write_files(self, folder: Path) -> None:
        """Write text as it is, and anything else as JSON."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, default=str, ensure_ascii=False)
            (folder / name).write_text(text, encoding="utf-8")


def milliseconds(moment: float | None) -> int:
    """A Unix time as MLflow counts it. None is now."""
    return int((moment or time.time()) * 1000)


def tag_text(value: object) -> str:
    """A value as MLflow can store it in a tag."""
    return str(value)[:MOST_TAG_CHARACTERS]


def _safely_named(values: Mapping[str, Any]) -> dict[str, Any]:
    return {re.sub(r"[^\w .-]", "_", key)[:MOST_NAME_CHARACTERS]: value for key, value in values.items()}
