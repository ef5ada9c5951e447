"""What the report must know of a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tabtrial.evaluation.assessment import Assessment
from tabtrial.metrics import METRICS
from tabtrial.metrics.base import Metric
from tabtrial.notation import percent
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.target import Target
from tabtrial.report.document import Block
from tabtrial.tasks.outcomes import Outcomes


@dataclass(frozen=True)
class TaskReport(ABC):
    """Sentences, tables and figures about a model of one target."""

    target: Target

    # What `Task.n_events` counts, for one and for several.
    events: ClassVar[tuple[str, str]]
    # What the outputs are called.
    outputs: ClassVar[str]
    # Whether its readers know a calibration intercept, which is in log odds.
    quotes_intercept: ClassVar[bool] = True
    # Added to the caption of the table of metrics, and to the sentence on intervals in the methods.
    metrics_note: ClassVar[str] = ""
    intervals_note: ClassVar[str] = ""
    # How the outputs of any model but a readable one are corrected, as a sentence for the methods.
    calibration: ClassVar[str] = ""
    # What to call a family whose own name would be wrong for this task.
    family_titles: ClassVar[dict[str, str]] = {}

    @property
    def outcome(self) -> str:
        """What is predicted, in a few words."""
        return self.target.name

    def cautions(self, found: Assessment) -> list[str]:
        """What the scores leave out."""
        return []

    def broken_promises(self, found: Assessment) -> list[str]:
        """Where the rows clearly miss a rate that the model was built to keep."""
        return []

    def alarms(self, found: Assessment) -> list[str]:
        """When the model calls an event, and how many of its calls are true."""
        return []

    @abstractmethod
    def observed(self, index: int) -> str:
        """The mean outcome that one output is about, such as "the share with outcome = 'ill'"."""

    @abstractmethod
    def predicted(self, index: int) -> str:
        """One output's predictions, in the plural."""

    def means(self, first: float, second: float) -> tuple[str, str]:
        """Two means of an outcome or of its predictions, with the digits that tell them apart."""
        span = abs(first - second)
        return percent(first, span=span), percent(second, span=span)

    def measure(self, key: str) -> str:
        """What subgroups were compared on, for the middle of a sentence. See `Gap.measure`."""
        return self.title(METRICS[key])

    def title(self, metric: Metric) -> str:
        """The name under which this task's readers know the metric."""
        return metric.title

    @abstractmethod
    def how_good(self, found: Assessment) -> str:
        """The main scores, in plain words."""

    @abstractmethod
    def performance(self, found: Assessment) -> list[Block]:
        """The tables and figures that follow the table of metrics."""

    @staticmethod
    def count_and_share(has_it: np.ndarray, outcomes: Outcomes) -> str:
        """The marked rows, and their share of all. Under sampling weights, also their share of the population."""
        text = f"{has_it.sum():,} ({percent(has_it.mean(), 1)}"
        if outcomes.is_weighted:
            text += f"; weighted {percent(np.average(has_it, weights=outcomes.weights), 2)}"
        return f"{text})"

    @abstractmethod
    def split_summary(self, outcomes: Outcomes) -> dict[str, str]:
        """By heading, what the table of splits says about one split's outcomes."""

    @property
    @abstractmethod
    def explained(self) -> str:
        """What SHAP values are contributions to."""

    @property
    def directed(self) -> str:
        """What --monotone holds to its directions."""
        return self.explained

    def decision_rule(self, predictor: Predictor, metric: Metric, min_sensitivity: float | None) -> str | None:
        """How the model decides, and why. None for a task without decisions."""
        return None

    @abstractmethod
    def output(self, predictor: Predictor) -> str:
        """What the outputs are, as a sentence for the methods."""
