"""How a column has changed, in the user's units and levels. No figure here describes fewer subjects than the floor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.data.drift import MARGIN_OF_VALUE, SMALLEST_MARGIN, Reference, Shift, bins_of
from tabtrial.data.serials import are_years
from tabtrial.predictor.columns import Column
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, are_enough, one_row_each

# The spread has changed, and not the level, if the smaller of the moves up and down is this share of the larger.
BOTH_WAYS = 0.5
# So many levels are named in a description.
MOST_NAMED_LEVELS = 3
# A bin no wider than this many margins holds one value.
MARGINS_OF_A_HEAP = 4


@dataclass(frozen=True)
class Change:
    """One column in a batch, beside training. `cells` and `subjects` have an entry for each row."""

    column: Column
    stored: Reference
    cells: np.ndarray
    subjects: np.ndarray

    def described(self, shift: Shift) -> dict[str, Any]:
        """The medians and missing shares, and for a column that has drifted, its "direction" and "change" in words."""
        found: dict[str, Any] = {
            "missing_before": round(shift.missing_before, 3),
            "missing_now": self._share(np.isnan(self.cells)),
        }
        is_quantity = self.column.kind in ("number", "date")
        if is_quantity:
            found["median_before"] = self._in_units(self._median_before())
            found["median_now"] = self._in_units(self._median_now())
        if not shift.has_drifted:
            return found
        if self.column.kind == "category":
            return found | {"direction": "other levels", "change": self._of_levels()}
        if not is_quantity:
            return found | {"direction": "other words", "change": "its common words are used more or less often"}
        parts = []
        if shift.are_values_changed:
            parts.append(self._of_values(found["median_before"], found["median_now"]))
        if shift.is_missingness_changed or not parts:
            direction = "missing more often" if shift.missing_now > shift.missing_before else "missing less often"
            parts.append((direction, self._moved("missing", shift.missing_before, np.isnan(self.cells))))
        return found | {"direction": parts[0][0], "change": "; ".join(text for _, text in parts)}

    def _share(self, marked: np.ndarray, among: np.ndarray | None = None) -> float | None:
        """None if the marked rows, or the others, are about only a few subjects."""
        among = np.ones(len(marked), bool) if among is None else among
        sides = (marked & among, ~marked & among)
        if any(side.any() and not are_enough(self.subjects[side]) for side in sides):
            return None
        return round(float(marked[among].mean()), 3)

    def _moved(self, what: str, before: float, marked: np.ndarray, among: np.ndarray | None = None) -> str:
        share = self._share(marked, among)
        if share is not None:
            return f"{what} {before:.0%} -> {share:.0%}"
        few = f"fewer than {FEWEST_SUMMARISED_SUBJECTS} subjects"
        if are_enough(self.subjects[marked]):
            few = f"all but {few}"
        return f"{what} {before:.0%} -> {few}"

    def _in_units(self, value: float | None) -> Any:
        if value is None:
            return None
        if self.column.kind == "date":
            return str(np.datetime64(round(value), "D"))
        if abs(value) <= MARGINS_OF_A_HEAP * SMALLEST_MARGIN:
            return 0.0
        return float(f"{value:.4g}")

    def _median_before(self) -> float | None:
        """Read off the stored bins, which have an edge at or near the median."""
        edges = self.stored["edges"]
        counts = np.array(self.stored["counts"][:-1], float)
        if not edges or not counts.sum():
            return None
        below = np.cumsum(counts) / counts.sum()
        place = int(np.searchsorted(below, 0.5))
        low = edges[max(place - 1, 0)]
        high = edges[min(place, len(edges) - 1)]
        return float(high - (high - low) * (below[place] - 0.5) * counts.sum() / counts[place])

    def _median_now(self) -> float | None:
        """The mean of the subjects nearest to the median, since the median itself is one subject's value."""
        is_known = ~np.isnan(self.cells)
        known = np.sort(self.cells[is_known][one_row_each(self.subjects[is_known])])
        fewest = FEWEST_SUMMARISED_SUBJECTS
        if len(known) < fewest:
            return None
        # Of all rows, as in training: subjects with many rows differ from those with few.
        middle = np.quantile(self.cells[is_known], 0.5, method="higher")
        if np.count_nonzero(known == middle) >= fewest:
            return float(middle)
        start = np.clip(np.searchsorted(known, middle) - fewest // 2, 0, len(known) - fewest)
        return float(known[start : start + fewest].mean())

    def _of_values(self, median_before: Any, median_now: Any) -> tuple[str, str]:
        """The direction, and the words for the cut at which the two distributions differ most."""
        edges = np.array(self.stored["edges"])
        counts = np.array(self.stored["counts"][:-1], float)
        is_known = ~np.isnan(self.cells)
        known = np.sort(self.cells[is_known])
        above_before = 1 - np.cumsum(counts)[:-1] / counts.sum()
        gains = 1 - np.searchsorted(known, edges, side="right") / len(known) - above_before
        place = int(np.abs(gains).argmax())
        is_in_time = self.column.kind == "date" or (are_years(edges) and are_years(known))
        words = ("earlier", "later") if is_in_time else ("lower", "higher")
        direction = words[int(gains[place] > 0)]
        if min(gains.max(), -gains.min()) > BOTH_WAYS * abs(gains[place]):
            direction = "more spread" if gains.argmax() > gains.argmin() else "less spread"
        # A value that many share lies just above the lower edge of its own bin.
        narrowest = MARGINS_OF_A_HEAP * max(MARGIN_OF_VALUE * abs(edges[place]), SMALLEST_MARGIN)
        is_below_heap = place + 1 < len(edges) and edges[place + 1] - edges[place] <= narrowest
        beyond = "after" if is_in_time else "above"
        cut = f"{'from' if is_below_heap else beyond} {_written(self._in_units(edges[place]))}:"
        text = self._moved(cut, above_before[place], self.cells > edges[place], is_known)
        if median_now is not None and median_now != median_before:
            text = f"median {_written(median_before)} -> {_written(median_now)}; {text}"
        return direction, text

    def _of_levels(self) -> str:
        bins = bins_of(self.column, self.stored, self.cells)
        before = np.array(self.stored["counts"], float) / sum(self.stored["counts"])
        moves = np.abs(np.bincount(bins, minlength=len(before)) / len(bins) - before)
        largest = np.argsort(-moves, kind="stable")[:MOST_NAMED_LEVELS].tolist()
        return "; ".join(self._moved(self._level(code), before[code], bins == code) for code in largest if moves[code])

    def _level(self, code: int) -> str:
        column = self.column
        has_blank_level = column.knows(None)
        if code == len(self.stored["counts"]) - 1:
            return "new or rare levels" if has_blank_level else "blank, new or rare levels"
        if has_blank_level and code == column.read_cell(None):
            return "blank"
        if column.private:
            return "a level"
        # Other spellings of a level come before its own.
        return repr([key for key, other in column.codes.items() if other == code][-1])


def _written(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
