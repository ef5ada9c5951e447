"""A candidate against the champion, on the rows that are new to both. Nothing here touches the store."""

from dataclasses import dataclass

import numpy as np

from tabtrial.data.provenance import Provenance
from tabtrial.evaluation.assessment import FEWEST_TEST_UNITS, paired_gain
from tabtrial.evaluation.intervals import Gain
from tabtrial.metrics import for_verdicts
from tabtrial.predictor.errors import InputError, listed
from tabtrial.registry.compatibility import other_outcomes
from tabtrial.registry.contest import Contest, UnknownRowsError
from tabtrial.registry.contestants import Contestant

# Below this, a bootstrap has too few different samples for its bound to mean anything.
FEWEST_COMMON_ROWS = 10


class IncomparableError(Exception):
    """The two cannot be compared fairly. The message says why, as a clause of the gate's reason."""


@dataclass(frozen=True)
class Comparison:
    """The candidate's paired gain over the champion."""

    metric: str
    n_rows: int
    gain: Gain

    def in_words(self, champion: str) -> str:
        """The outcome as a clause, with the champion called by this name."""
        if self.gain.is_beyond_chance:
            verb = "beats"
        elif self.gain.estimate.high < 0:
            verb = "is worse than"
        else:
            verb = "is not clearly better than"
        figures = described(self.gain, self.metric)
        return f"it {verb} {champion} on {self.n_rows:,} rows that neither was trained on ({figures})"


def described(gain: Gain, metric: str) -> str:
    """A gain with its interval and the bound that the gate goes by."""
    return f"gain in {metric} {gain.estimate}, one-sided 90% bound {gain.lower_bound_90:.3g}"


def compare(contest: Contest, champion: Contestant, provenance: Provenance, name: str) -> Comparison:
    """Raises IncomparableError. `provenance` says which rows the champion has seen, and `name` is what to call it."""
    if changed := other_outcomes(contest.cohort, champion.target):
        raise IncomparableError(changed)
    try:
        rows = contest.common_rows(provenance)
    except UnknownRowsError as cause:
        raise IncomparableError(f"it is unknown which test rows {name} was trained on: {cause}") from None
    units = contest.units(provenance)[rows]
    if len(rows) < FEWEST_COMMON_ROWS or len(np.unique(units)) < FEWEST_TEST_UNITS:
        raise IncomparableError(
            f"only {len(rows)} test rows are new to both it and {name}, given the --group and --time of each; "
            f"{FEWEST_COMMON_ROWS} are needed, from {FEWEST_TEST_UNITS} groups"
        )
    cohort = contest.cohort.subset(rows)
    try:
        theirs = champion.scorer(cohort)
        # A candidate that learned from the champion's own rows too can serve both ways of writing a column.
        misread = [] if contest.continues(provenance) else champion.misread(cohort)
    except InputError:
        raise IncomparableError(f"{name} cannot read the test rows, so the two cannot be compared") from None
    if misread:
        raise IncomparableError(
            f"{name} learned {listed(misread)} with other levels or in another unit than the test rows have, "
            "so a win would prove nothing and its clients would be misread"
        )
    metric = for_verdicts(contest.metric)
    return Comparison(metric.name, len(rows), paired_gain(metric, contest.scorer.subset(rows), theirs, units))
