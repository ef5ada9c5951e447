"""A version's description says why it is or is not the champion now."""

import json

from tables import QUICK, patients

import tabtrial
from tabtrial.tracking.markdown import DIVIDER
from tabtrial.tracking.store import Store

WEAK = {"models": "decision_tree", "params": {"decision_tree.max_depth": 1}}


def run(**options):
    return tabtrial.run(patients(900), "outcome", test_size=0.3, **QUICK | options)


def standing(number):
    return Store().client.get_model_version("table", number).description.partition(DIVIDER)[0]


def as_the_first_release_left_it(client, number):
    """With the model card alone, and a tag for each part of the gate's evidence."""
    version = client.get_model_version("table", number)
    client.update_model_version("table", number, "The card.")
    for key, text in json.loads(version.tags["tabtrial.gate.details"]).items():
        if key in ("champion", "metric", "bound"):
            client.set_model_version_tag("table", number, f"tabtrial.gate.{key}", text)
    client.delete_model_version_tag("table", number, "tabtrial.gate.details")


def test_descriptions_follow_every_move(folder):
    run(**WEAK)
    client = Store().client
    assert standing(1).startswith("Champion of table since")
    assert "there was no champion" in standing(1)

    client.update_registered_model("table", "Owned by cardiology.")
    run()
    run(**WEAK)
    assert standing(1).startswith("No longer champion")
    assert "took its place: it beats the champion (version 1)" in standing(1)
    assert standing(3).startswith("Not champion. When it was last judged: it is worse than the champion (version 2)")

    tabtrial.promote("table", 3, force=True, reason="audit")
    assert "forced it past the gate (audit)" in standing(3)
    assert standing(2).startswith("No longer champion")
    tabtrial.rollback("table")
    assert standing(2).startswith("Champion of table since")
    assert standing(3).endswith("rolled back to it.\n\n")
    assert not tabtrial.promote("table", 3, data=patients(seed=1))["promoted"]
    assert "judged again, and refused: it is worse" in standing(3)
    about = client.get_registered_model("table").description
    assert "The champion is [version 2]" in about
    assert about.endswith("Owned by cardiology.")

    # An alias that was moved by hand is noticed at the next judgement, which reads the older form of the evidence.
    as_the_first_release_left_it(client, 2)
    client.set_registered_model_alias("table", "champion", 1)
    assert tabtrial.promote("table", 1)["promoted"]
    assert "set in MLflow itself" in standing(1)
    assert "moved in MLflow itself" in standing(2)
    again = tabtrial.promote("table", 2)
    assert again["promoted"]
    assert "on 270 rows (gain" in again["reason"]
    assert client.get_model_version("table", 2).description.endswith("The card.")
