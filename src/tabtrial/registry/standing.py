"""The descriptions that say which version is the champion now, and why each of the others is not."""

from typing import Any

from tabtrial.registry import version_facts
from tabtrial.tracking.addresses import searches_page, version_page
from tabtrial.tracking.markdown import escaped, link, paragraphs, rewritten
from tabtrial.tracking.registry import CHALLENGER, CHAMPION, ModelVersion, Registry, is_copy
from tabtrial.tracking.store import TARGET_TAG

# The reasons that a move by hand leaves on a version start with one of these.
FORCED = "forced past the gate"
ROLLED_BACK = "rolled back"
REPLACED = "replaced by version"
# How a version became champion, by the action in the history. Any other action went through the gate.
BY_HAND = {"force": FORCED, "rollback": ROLLED_BACK}
NOT_JUDGED = "Not judged yet: its search is running, or stopped before the gate. `--resume` completes it."

Event = dict[str, Any]


def describe(registry: Registry) -> None:
    """Bring the descriptions of the model and its versions up to date. Call it under the lock."""
    aliases = registry.aliases()
    crownings = [event for event in registry.history() if event["alias"] == CHAMPION]
    versions = {int(version.version): version for version in registry.versions()}
    for number, version in versions.items():
        # A version that another tool made, and that tabtrial never moved, is not ours to describe.
        if not any(key.startswith("tabtrial.") for key in version.tags):
            continue
        if number == aliases.get(CHAMPION):
            standing = _why_champion(version, crownings)
        else:
            standing = _why_not(version, crownings)
        if (description := rewritten(version.description, standing)) != version.description:
            registry.client.update_model_version(registry.name, str(number), description)
    before = registry.client.get_registered_model(registry.name).description
    if (description := rewritten(before, _about_model(registry, aliases, versions))) != before:
        registry.client.update_registered_model(registry.name, description)


def _why_champion(version: ModelVersion, crownings: list[Event]) -> str:
    # The table of versions shows a description's first words as they are written, so those have no markup.
    opening = f"Champion of {escaped(version.name)}"
    if not crownings or crownings[-1]["to"] != int(version.version):
        return f"{opening}: the alias was set in MLflow itself, and not by the gate."
    return f"{opening} since {_when(crownings[-1])}: {_how(crownings[-1])}."


def _why_not(version: ModelVersion, crownings: list[Event]) -> str:
    number = int(version.version)
    reason = version.tags.get(version_facts.REASON_TAG, "")
    moves = [event for event in crownings if number in (event["from"], event["to"])]
    if not moves:
        if is_copy(version):
            return "Not champion: it is a copy of another model's version. `tabtrial promote` judges it."
        return f"Not champion. When it was last judged: {escaped(reason)}." if reason else NOT_JUDGED
    last = moves[-1]
    if last["to"] == number:
        text = "No longer champion: the alias was moved in MLflow itself."
    else:
        successor = link(f"Version {last['to']}", version_page(version.name, last["to"]))
        text = f"No longer champion, since {_when(last)}. {successor} took its place: {_how(last)}."
    # Any reason that no move left is that of a later refusal.
    of_moves = (FORCED, ROLLED_BACK, REPLACED, *(str(event.get("why")) for event in moves))
    if reason and not reason.startswith(of_moves):
        return paragraphs(text, f"This version was judged again, and refused: {escaped(reason)}.")
    return text


def _when(event: Event) -> str:
    """To the minute, from a time such as 2025-01-31T09:30:00+00:00."""
    day, _, clock = str(event.get("when", "")).partition("T")
    return f"{escaped(day)} {clock[: len('09:30')]} UTC"


def _how(event: Event) -> str:
    why = str(event.get("why", ""))
    if event["action"] not in BY_HAND:
        return escaped(why)
    done = BY_HAND[event["action"]]
    remark = why.removeprefix(done).lstrip("; ")
    verb = "rolled back to it" if done == ROLLED_BACK else "forced it past the gate"
    return escaped(f"{event.get('who', 'someone')} {verb}" + (f" ({remark})" if remark else ""))


def _about_model(registry: Registry, aliases: dict[str, int], versions: dict[int, ModelVersion]) -> str:
    holders = []
    for alias in (CHAMPION, CHALLENGER):
        if version := versions.get(aliases.get(alias, 0)):
            page = link(f"version {version.version}", version_page(version.name, version.version))
            holders.append(f"The {alias} is {page}{_score(version)}.")
        elif alias == CHAMPION:
            holders.append("There is no champion.")
    holders.append("Each version's page says why.")
    experiment = registry.client.get_experiment_by_name(registry.name)
    if experiment is None or TARGET_TAG not in experiment.tags:
        return " ".join(holders)
    searches = link("Its searches", searches_page(experiment.experiment_id)) if registry.store.has_one_ui else ""
    return paragraphs(" ".join([f"Predicts {escaped(experiment.tags[TARGET_TAG])}.", *holders]), searches)


def _score(version: ModelVersion) -> str:
    metric = version.tags.get(version_facts.METRIC_TAG)
    score = version.tags.get(f"test_{metric}")
    return f" (test {escaped(metric)} {escaped(score)})" if score else ""
