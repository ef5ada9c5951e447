"""The first step of a run. Everything that can refuse the input happens here, before the store is written to."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.cohort import Cohort
from tabtrial.data.findings import Finding
from tabtrial.data.history import History
from tabtrial.data.leaks import find_leaks
from tabtrial.data.provenance import Provenance
from tabtrial.data.table import Table
from tabtrial.evaluation.baseline import check_score
from tabtrial.predictor.errors import InputError
from tabtrial.search.pace import processor_slowness
from tabtrial.search.plan import default_time_limit
from tabtrial.training.design import Design, choose_design, held_out
from tabtrial.training.own_pipelines import rehearse
from tabtrial.training.preparation import Prepared
from tabtrial.training.split import INHERITED_SPLIT, Split, choose_split, cohort_to_score, provenance_of

# A hurried refit takes its few folds from so many, unless it would need over this share of them.
FINE_FOLDS = 10
MOST_SHARE_OF_FINE_FOLDS = 0.3


@dataclass(frozen=True)
class OuterFold:
    """The rows of one of the searches that only score the procedure, and the table's rows that it predicts."""

    prepared: Prepared
    scored: np.ndarray


@dataclass(frozen=True)
class Setup:
    """A run, ready to start."""

    name: str
    config: RunConfig
    table: Table
    design: Design
    split: Split
    # The rows of the search that is recorded; those of the outer folds; and all rows, if the winner is refitted.
    prepared: Prepared
    outer_folds: list[OuterFold]
    whole: Prepared | None
    # The rows that are scored, as the served model reads them.
    cohort: Cohort
    provenance: Provenance
    findings: list[Finding]
    has_earlier_versions: bool = False
    slowness: float = field(default_factory=processor_slowness)

    @property
    def time_limit(self) -> float | None:
        """The seconds that the whole command may take. None if only the number of trials bounds it."""
        config = self.config
        if config.time_limit or config.trials:
            return config.time_limit
        # Whoever asks for nested folds gets the usual time for each search.
        n_searches = (config.nested or 0) + 1
        return n_searches * default_time_limit(len(self.table.outcomes), len(self.table.features), self.slowness)


def set_up(
    name: str,
    config: RunConfig,
    table: Table,
    earlier: list[History],
    design: Design | None = None,
    is_resumed: bool = False,
) -> Setup:
    """Split, prepare and check the table.

    `earlier` are the versions, or the interrupted run, whose split it keeps. Without a `design`, one is chosen.
    """
    design = design or choose_design(table, config)
    try:
        split, outer_folds = _split(table, config, design, earlier)
    except InputError:
        if config.nested or design.evaluation != "nested":
            raise
        design = held_out("the groups or events are too few for nested folds")
        split, outer_folds = _split(table, config, design, earlier)
    prepared = Prepared.of(table, split.train, _search_options(config, design))
    if design.most_validated_rows:
        prepared = prepared.with_first_folds(design.most_validated_rows)
    rehearse(prepared.schema, prepared.dataset, prepared.plan)
    whole = _whole(table, split, config, design) if design.is_refitted else None
    cohort = cohort_to_score(table, split, (whole or prepared).schema, config)
    if cohort.baseline is not None:
        check_score(cohort.baseline, cohort.outcomes)
    # That a resumed run keeps its own split is no news.
    about_split = [finding for finding in split.findings if not (is_resumed and finding.code == INHERITED_SPLIT)]
    findings = [*table.findings, *about_split, *cohort.findings, *find_leaks(table, config.allow, split.train)]
    provenance = provenance_of(table, split, cohort, config.weights)
    return Setup(
        name, config, table, design, split, prepared, outer_folds, whole, cohort, provenance, findings, bool(earlier)
    )


def _split(table: Table, config: RunConfig, design: Design, earlier: list[History]) -> tuple[Split, list[OuterFold]]:
    split = choose_split(table, config, design, earlier)
    options = _search_options(config, design)
    return split, [OuterFold(Prepared.of(table, train, options), scored) for train, scored in split.outer_folds]


def _search_options(config: RunConfig, design: Design) -> RunConfig:
    return dataclasses.replace(config, folds=config.folds or design.n_inner_folds)


def _whole(table: Table, split: Split, config: RunConfig, design: Design) -> Prepared:
    """All rows, for the refit. Short of time it has two folds or so, each of which trains on most of them."""
    if not design.most_validated_rows:
        return Prepared.of(table, split.learned, config, is_refit=True)
    # These rows only stop and calibrate each member, so fewer will do.
    n_validated = design.most_validated_rows // 2
    is_plenty = n_validated <= MOST_SHARE_OF_FINE_FOLDS * len(split.learned)
    options = dataclasses.replace(config, folds=FINE_FOLDS if is_plenty else design.n_inner_folds)
    whole = Prepared.of(table, split.learned, options, is_refit=True)
    # With a second fold, every row trains a model.
    return whole.with_first_folds(n_validated, fewest_folds=2)
