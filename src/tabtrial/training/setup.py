"""The first step of a run. Everything that can refuse the input happens here, before the store is written to."""

from dataclasses import dataclass

from tabtrial.config import RunConfig
from tabtrial.data.cohort import Cohort
from tabtrial.data.findings import Finding
from tabtrial.data.leaks import find_leaks
from tabtrial.data.provenance import Provenance
from tabtrial.data.table import Table
from tabtrial.search.plan import default_time_limit
from tabtrial.training.design import Design, choose_design
from tabtrial.training.preparation import Prepared
from tabtrial.training.split import INHERITED_SPLIT, Split, choose_split, cohort_to_score, provenance_of


@dataclass(frozen=True)
class Setup:
    """A run, ready to start."""

    name: str
    config: RunConfig
    table: Table
    design: Design
    split: Split
    prepared: Prepared
    # The rows that the model will be tested on.
    cohort: Cohort
    provenance: Provenance
    findings: list[Finding]

    @property
    def time_limit(self) -> float | None:
        """The seconds that the whole command may take. None if only the number of trials bounds it."""
        config = self.config
        if config.time_limit or config.trials:
            return config.time_limit
        n_searches = (config.nested or 0) + 1
        return n_searches * default_time_limit(len(self.table.outcomes), len(self.table.features))


def set_up(name: str, config: RunConfig, table: Table, earlier: list[Provenance], is_resumed: bool) -> Setup:
    """Split, prepare and check the table. `earlier` are the versions, or the interrupted run, whose split it keeps."""
    design = choose_design(table, config)
    split = choose_split(table, config, design, earlier)
    prepared = Prepared.of(table, split.train, config)
    cohort = cohort_to_score(table, split, prepared.schema, config)
    # That a resumed run keeps its own split is no news.
    about_split = [finding for finding in split.findings if not (is_resumed and finding.code == INHERITED_SPLIT)]
    findings = [*table.findings, *about_split, *cohort.findings, *find_leaks(table, config.allow, split.train)]
    return Setup(name, config, table, design, split, prepared, cohort, provenance_of(table, split, cohort), findings)
