"""What the gate needs of a model: only that it predicts."""

from dataclasses import dataclass, field
from typing import Protocol

from tabtrial.data.cohort import Cohort
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.columns import Kind
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.surprises import Surprises
from tabtrial.predictor.target import Target


@dataclass(frozen=True)
class Answers:
    """A model's predictions for a cohort."""

    scorer: Scorer
    # The columns that the cohort writes in another way than the model learned them, as far as it can tell.
    misread: list[str] = field(default_factory=list)
    # Whether it gave classes and no probabilities. Its outputs are then ones and zeros.
    are_decisions: bool = False
    # What had to be assumed to read its reply, as clauses.
    remarks: list[str] = field(default_factory=list)


class Contestant(Protocol):
    """Anything that can be a candidate or a champion."""

    @property
    def target(self) -> Target | None:
        """What it predicts, and how it reads an outcome. None if it does not say."""

    @property
    def inputs(self) -> dict[str, Kind]:
        """The columns that its clients must send, as far as they are known."""

    def answers(self, cohort: Cohort) -> Answers:
        """Its predictions for the cohort's rows as they were given. Raises InputError if it cannot read them."""


@dataclass(frozen=True)
class OwnModel:
    """One of tabtrial's own models as a contestant."""

    predictor: Predictor

    @property
    def target(self) -> Target:
        """See `Contestant`."""
        return self.predictor.target

    @property
    def inputs(self) -> dict[str, Kind]:
        """See `Contestant`."""
        return {column.name: column.kind for column in self.predictor.schema.columns}

    def answers(self, cohort: Cohort) -> Answers:
        """See `Contestant`."""
        reading = cohort.reading_by(self.predictor.schema)
        surprises = Surprises(self.predictor.schema)
        surprises.add(reading)
        return Answers(scorer_of(self.predictor, reading.values, cohort.outcomes), surprises.rewritten())
