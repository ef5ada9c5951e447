"""Finding a follow-up time among the features of a classification, or its event among those of a regression.

Such a column is known only afterwards, and an event cuts it short, so it predicts the event very well and is useless.
"""

import numpy as np
import pandas as pd

from tabtrial.data.findings import Finding
from tabtrial.data.names import names_a_bare_time, names_a_follow_up, names_an_event, names_only_an_event
from tabtrial.data.table import Table

# An event, its absence, and a few that compete.
MOST_CLASSES = 4
# A column with fewer values numbers the visits, or is a flag.
FEWEST_TIMES = 8
# Standard errors by which a class's times must differ from the others', if only the names hint at follow-up.
CLEAR_DIFFERENCE = 3.0


def find_follow_up_times(table: Table, names: list[str], rows: np.ndarray) -> list[Finding]:
    """A finding for each of these features that looks like a follow-up time.

    Its name must say so; or it must be a bare time, beside a target that is named like an event and that it predicts.
    """
    target = table.target
    if not 0 < len(target.classes) <= MOST_CLASSES:
        return []
    is_about_an_event = any(names_an_event(str(text)) for text in (target.name, *target.classes))
    findings = []
    for name in names:
        is_named = names_a_follow_up(name)
        if table.columns[name].kind != "number" or not (is_named or (is_about_an_event and names_a_bare_time(name))):
            continue
        times = table.cleaned[name].iloc[rows]
        if times.nunique() < FEWEST_TIMES or times.min() < 0:
            continue
        predicts = _difference(times, table.outcomes.values[rows]) >= CLEAR_DIFFERENCE
        if predicts or (is_named and is_about_an_event):
            message = (
                f"{name!r} looks like a follow-up time, which is known only afterwards. To predict when the event "
                f"happens, pass --target {name!r} --event {target.name!r}. Otherwise pass --drop {name!r}; or "
                f"--allow {name!r} if it is known from the start."
            )
            findings.append(Finding("follow_up_time", message, "blocks_promotion" if predicts else "warning", name))
    return findings


def find_event_columns(table: Table, names: list[str]) -> list[Finding]:
    """Where a follow-up time is predicted as a plain number, a finding for each feature that looks like its event."""
    target = table.target
    is_named = names_a_follow_up(target.name)
    if target.classes or target.event or not (is_named or names_a_bare_time(target.name)):
        return []
    findings = []
    for name in filter(names_only_an_event, names):
        if table.cleaned[name].nunique() <= MOST_CLASSES:
            message = (
                f"{name!r} looks like how the follow-up in {target.name!r} ended. A regression takes a censored time "
                f"for an event's, so its predictions are too short. Pass --event {name!r}; or --allow {name!r} if it "
                "is known from the start."
            )
            findings.append(Finding("follow_up_time", message, "blocks_promotion" if is_named else "warning", name))
    return findings


def _difference(times: pd.Series, classes: np.ndarray) -> float:
    """Mann and Whitney's z for the class whose times differ most from the others'."""
    ranks = times.dropna().rank(pct=True)
    by_class = ranks.groupby(classes[times.notna().to_numpy()]).agg(["mean", "size"])
    errors = ranks.std() * np.sqrt(1 / by_class["size"] - 1 / len(ranks))
    return float(((by_class["mean"] - ranks.mean()).abs() / errors).max())
