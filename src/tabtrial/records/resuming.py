"""What a resumed search must share with the one that it continues."""

import dataclasses
import json
from typing import Any

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.table import Table
from tabtrial.families.support.identity import identity
from tabtrial.logged_options import as_record
from tabtrial.options import flag
from tabtrial.predictor.cells import level_key
from tabtrial.predictor.errors import InputError
from tabtrial.records.workspace import State
from tabtrial.search.plan import Plan
from tabtrial.tracking.store import Store
from tabtrial.training.design import TEST_SHARE, Design
from tabtrial.training.setup import Setup

# Every other option binds, so a new one does by default: trials made under another value of it, or a verdict reached
# under one, would not belong to the same search.
FREE_OPTIONS = frozenset(
    {
        # How far the search goes.
        "trials",
        "time_limit",
        "resume",
        # Where it runs.
        "jobs",
        "scheduler",
        # What is said about it.
        "quiet",
        "require_promotion",
        "source",
        # Where the search and its table are found. The table itself is compared by content.
        "name",
        "data_dir",
    }
)
# The fields of a `Provenance` that must match: the table, the test file and the split.
SAME_ROWS = ("fingerprint", "test_file_fingerprint", "trained")
# Enough of a digest to tell two scorers apart in a message.
SHOWN_DIGITS = 10
START_ANEW = "run without --resume to start anew"


def starting_state(setup: Setup, earlier: State | None) -> State:
    """The state with which a run starts, carrying on from the `earlier` one that it resumes. Raises InputError."""
    wanted = State(
        rows=setup.prepared.dataset.fingerprint(),
        options=binding_options(setup.config, setup.table) | _scorer_identity(setup.prepared.plan),
        lineage=dataclasses.asdict(setup.provenance),
        trials=setup.config.trials,
        time_limit=setup.time_limit,
        families=_family_identities(setup.prepared.plan),
        design=dataclasses.asdict(setup.design),
    )
    if earlier is None:
        return wanted
    _check_resumable(earlier, wanted, setup.table)
    is_searched = earlier.is_searched and not earlier.is_extended_by(setup.config)
    return dataclasses.replace(
        wanted,
        run_id=earlier.run_id,
        earlier_runs=earlier.earlier_runs,
        is_searched=is_searched,
        searched_trials=earlier.searched_trials,
    )


def design_to_keep(earlier: State | None, config: RunConfig) -> Design | None:
    """A resumed search is scored as it began, whatever the default would be for its new time limit.

    None for a new search, and where the options say how to score it.
    """
    if earlier is None or config.test is not None or config.nested or config.test_size:
        return None
    if earlier.design:
        design = Design(**earlier.design)
        return design if design.reason else None
    return Design("held_out", test_share=TEST_SHARE)


def binding_options(config: RunConfig, table: Table) -> dict[str, Any]:
    """The options that a resumed search must repeat, as they read back from JSON."""
    record = as_record(config)
    # What the default comes to may change between releases.
    record["positive"] = table.outcomes.task.positive_label
    record["horizons"] = list(table.target.horizons) or None
    record["missing"] = list(config.missing) or None
    names = [field.name for field in dataclasses.fields(config) if field.name not in FREE_OPTIONS]
    return dict(json.loads(json.dumps({name: record.get(name) for name in names}, default=str)))


def _scorer_identity(plan: Plan) -> dict[str, str]:
    """A user's scorer binds by what it is: its name may stay the same while its code changes."""
    scorer = plan.metric.users_scorer
    return {"metric": f"{plan.metric.name} (code {identity(scorer)[:SHOWN_DIGITS]})"} if scorer else {}


def _family_identities(plan: Plan) -> dict[str, str]:
    """A digest for each of the user's own families, by name."""
    return {family.name: family.identity for family in plan.families if family.identity}


def _check_resumable(earlier: State, wanted: State, table: Table) -> None:
    """Raises InputError unless the trials of `earlier` are those that `wanted` would have made."""
    has_same_rows = earlier.rows == wanted.rows and all(earlier.lineage[k] == wanted.lineage[k] for k in SAME_ROWS)
    options = earlier.options
    # Where no design was recorded, the usual share was, even if nobody had asked for it.
    if not earlier.design and options.get("test_size") == TEST_SHARE and wanted.options["test_size"] is None:
        options = options | {"test_size": None}
    if has_same_rows and earlier.is_from_first_release and wanted.options["positive"] is not None:
        options = options | {"positive": _first_releases_positive(earlier, table)}
    for name, value in options.items():
        if name in wanted.options and wanted.options[name] != value:
            raise InputError(
                f"Cannot resume: {flag(name)} was {value!r} and is now {wanted.options[name]!r}. "
                f"Repeat it, or {START_ANEW}."
            )
    if not has_same_rows:
        cause = ""
        if earlier.is_from_first_release:
            cause = " This release may read or split the same table in another way."
        raise InputError(
            f"Cannot resume: the data or its folds differ from that search's.{cause} {START_ANEW.capitalize()}."
        )
    if earlier.families is not None and wanted.families is not None:
        changed = earlier.families.items() ^ wanted.families.items()
        if changed:
            name, _ = min(changed)
            raise InputError(
                f"Cannot resume: the family {name!r} has another estimator, space or view than in that search. "
                f"Give the same, or {START_ANEW}."
            )


def _first_releases_positive(earlier: State, table: Table) -> Any:
    """Version 0.1.0 kept the positive class out of its state, so it is worked out as that version did."""
    if earlier.result:
        return earlier.result["positive"]
    classes = table.target.classes
    by_key = {level_key(label): label for label in classes}
    run = None
    if earlier.run_id:
        run = Store(create=True).active_run(earlier.run_id)
    if run is None:
        return table.outcomes.task.positive_label  # No record is left to compare with.
    if "positive" in run.data.params:
        return by_key.get(level_key(run.data.params["positive"]))
    counts = np.bincount(table.outcomes.values)
    rarer = classes[int(counts[1] <= counts[0])]
    return next((label for key, label in by_key.items() if key in ("1", "true", "yes")), rarer)
