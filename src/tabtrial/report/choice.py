"""What a comparison means for the choice of a model, in sentences."""

from typing import Any

from tabtrial.evaluation.ranking import LEVEL
from tabtrial.notation import PValue, number


def choice_sentences(found: dict[str, Any]) -> list[str]:
    """From a result of `compare`: which model to choose, and whether tuning and resampling helped it."""
    best = found["results"][0]
    return [_which_model(found), *_what_helps(best["model"], found["tests"], found["lower_is_better"])]


def _which_model(found: dict[str, Any]) -> str:
    metric = found["metric"]
    leader, *others = dict.fromkeys(result["model"] for result in found["results"])
    if not others:
        return f"Only {leader} was scored, so there is no choice between models. Name several in --models."
    against = {test["model_b"]: test for test in found["model_tests"] if test["model_a"] == leader}
    _, *tied = found["contenders"]
    if not tied:
        test = against[others[0]]
        rivals = others[0] if len(others) == 1 else f"each of the other models, of which {others[0]} is nearest"
        return f"Choose {leader}: its {metric} is better than that of {rivals} ({_evidence(test)})."
    text = (
        f"{_joined([leader, *tied])} cannot be told apart on these rows. {leader} has the best mean {metric}, but "
        f"its lead over {tied[0]} may be chance ({_evidence(against[tied[0]])}). Choose on other grounds, such as "
        "simplicity or speed."
    )
    if beaten := [model for model in others if model not in tied]:
        text += f" {_joined(beaten)} {'is' if len(beaten) == 1 else 'are'} worse than {leader}."
    return text


def _evidence(test: dict[str, Any]) -> str:
    return f"a difference of {number(abs(test['difference']))}, corrected p {_equals(test['p_holm'])}"


def _equals(p_value: float) -> str:
    text = format(PValue(p_value))
    return text.replace("<", "< ") if text.startswith("<") else f"= {text}"


def _what_helps(model: str, tests: list[dict[str, Any]], lower_is_better: bool) -> list[str]:
    """Each change that was tested for this model."""
    sentences = []
    for change in ("tuning", "resampling"):
        own = [test for test in tests if test["model"] == model and test["change"] == change]
        helped = [test for test in own if test["p_holm"] < LEVEL and (test["difference"] < 0) == lower_is_better]
        if helped:
            pairs = "; ".join(f"{test['a']} beats {test['b']}" for test in helped)
            sentences.append(f"{change.capitalize()} helps {model}: {pairs}.")
        elif own:
            sentences.append(f"{change.capitalize()} is not shown to help {model}.")
    return [" ".join(sentences)] if sentences else []


def _joined(names: list[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
