"""All that can be checked and built from the training rows before a search starts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabtrial.config import SearchOptions
from tabtrial.data.encoding import fit_schema, table_values
from tabtrial.data.table import Table
from tabtrial.evaluation.splits import Splitter, default_fold_count
from tabtrial.families import find_family
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.model import ROWS_AT_ONCE
from tabtrial.predictor.schema import Schema
from tabtrial.search.dataset import Dataset
from tabtrial.search.plan import Plan
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.directions import feature_directions, with_directions
from tabtrial.training.own_pipelines import named_columns

# Enough training rows for the drift reference and for SHAP's background.
MOST_SAMPLED_ROWS = 5000


@dataclass(frozen=True)
class Sample:
    """Some training rows, as `Schema.read` gives them."""

    values: np.ndarray
    outcomes: Outcomes


@dataclass(frozen=True)
class Prepared:
    """How rows are read, the rows as features with their folds, and what the search will try."""

    schema: Schema
    dataset: Dataset
    plan: Plan
    sample: Sample

    @classmethod
    def of(cls, table: Table, rows: np.ndarray, options: SearchOptions, is_refit: bool = False) -> Self:
        """Learn nothing from any rows of the table but these.

        The folds of a refit choose no model, so under --time they train on later rows too: the latest must be learned.
        """
        outcomes = table.outcomes[rows]
        if not outcomes.vary:
            raise InputError("The training rows all have the same outcome. Check --group, --time and --test-size.")
        schema = with_directions(fit_schema(table, rows), table, options.monotone)
        splitter = Splitter(table.outcomes, table.times, options.seed)
        folds = splitter.folds(rows, options.folds or default_fold_count(len(rows)))
        if is_refit and table.times is not None:
            folds = [(np.setdiff1d(np.arange(len(rows)), valid), valid) for _, valid in folds]
        has_raw_family = any(find_family(model).is_raw for model in options.models)
        dataset = Dataset(
            x=_features(table, schema, rows),
            outcomes=outcomes,
            levels=schema.feature_layout()[1],
            folds=folds,
            seed=options.seed,
            directions=feature_directions(schema, outcomes.task),
            named_columns=named_columns(schema, table) if has_raw_family else [],
            schema=schema,
            most_columns=options.max_columns,
        )
        # At random, since every nth row of a table of visits could be every patient's first.
        sampled = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_SAMPLED_ROWS])
        sample = Sample(table_values(table, schema, sampled), table.outcomes[sampled])
        return cls(schema, dataset, Plan.of(options, dataset), sample)

    def with_first_folds(self, n_rows: int, fewest_folds: int = 1) -> "Prepared":
        """The same, with only as many folds as it takes to validate on `n_rows` rows."""
        folds = self.dataset.folds
        n_folds = int(np.searchsorted(np.cumsum([len(valid) for _, valid in folds]), n_rows)) + 1
        dataset = replace(self.dataset, folds=folds[: max(n_folds, fewest_folds)])
        return replace(self, dataset=dataset, plan=Plan.of(self.plan.options, dataset))

    def narrowed(self, names: list[str]) -> "Prepared":
        """The same, with only these columns."""
        schema, positions = self.schema.narrowed(names)
        sample = Sample(self.sample.values[:, positions], self.sample.outcomes)
        return replace(self, schema=schema, dataset=self.dataset.narrowed(names), sample=sample)


def _features(table: Table, schema: Schema, rows: np.ndarray) -> np.ndarray:
    # In pieces, since the values are float64 and the features half that size.
    pieces = np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
    x = np.concatenate([schema.features(table_values(table, schema, piece)) for piece in pieces])
    if not x.shape[1]:
        raise InputError("The only columns are free text in which no word recurs, so there is nothing to learn from.")
    return np.ascontiguousarray(x)
