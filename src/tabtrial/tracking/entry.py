"""What goes into one run, and its form in MLflow."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag


@dataclass
class Entry:
    """`series` are metrics with a value at each step."""

    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    series: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)
    files: Mapping[str, Any] = field(default_factory=dict)

    def batch(self, stamp: int) -> tuple[list[Metric], list[Param], list[RunTag]]:
        """Within MLflow's limits on names and lengths."""
        series = {key: {0: value} for key, value in self.metrics.items()} | dict(self.series)
        metrics = [
            Metric(key, float(value), stamp, step)
            for key, values in _safely_named(series).items()
            for step, value in sorted(values.items())
            if math.isfinite(value)
        ]
        params = [Param(key, str(value)[:6000]) for key, value in _safely_named(self.params).items()]
        return metrics, params, [RunTag(key, str(value)[:5000]) for key, value in self.tags.items()]

    def write_files(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, default=str, ensure_ascii=False)
            (folder / name).write_text(text, encoding="utf-8")


def _safely_named(values: Mapping[str, Any]) -> dict[str, Any]:
    return {re.sub(r"[^\w .-]", "_", key)[:240]: value for key, value in values.items()}
