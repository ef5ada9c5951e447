"""What the gate needs of a model: only that it predicts."""

from dataclasses import dataclass
from typing import Protocol

from tabtrial.data.cohort import Cohort
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.columns import Kind
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.surprises import Surprises
from tabtrial.predictor.target import Target


class Contestant(Protocol):
    """Anything that can be a candidate or a champion."""

    @property
    def target(self) -> Target:
        """What it predicts, and how it reads an outcome."""

    @property
    def inputs(self) -> dict[str, Kind]:
        """The columns that its clients must send."""

    def scorer(self, cohort: Cohort) -> Scorer:
        """Its predictions for the cohort's rows as they were given. Raises InputError if it cannot read them."""

    def misread(self, cohort: Cohort) -> list[str]:
        """The columns that the cohort writes in another way than it learned them, as far as it can tell."""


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

    def scorer(self, cohort: Cohort) -> Scorer:
        """See `Contestant`."""
        return scorer_of(self.predictor, cohort.reading_by(self.predictor.schema).values, cohort.outcomes)

    def misread(self, cohort: Cohort) -> list[str]:
        """See `Contestant`."""
        surprises = Surprises(self.predictor.schema)
        surprises.add(cohort.reading_by(self.predictor.schema))
        return surprises.rewritten()
