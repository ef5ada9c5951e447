"""What the pages of a run, an evaluation and a batch say first, and their exports."""

import html
import time
from pathlib import Path

import pytest
from tables import QUICK, cli, patients

import tabtrial
from tabtrial.cli import printing
from tabtrial.tracking.store import Store


def text_of(page):
    return html.unescape(Path(page).read_text())


def test_a_cohort_unlike_training_is_named_warned_of_and_exported(folder):
    later = patients(400, seed=1)
    later.assign(marker=later.marker / 3).to_csv("leeds.csv", index=False)
    result = tabtrial.run(patients(400), "outcome", test="leeds.csv", min_sensitivity=0.9, **QUICK)
    assert f"alarm above a probability of {result.threshold:.3g}." in " ".join(result.summary)

    found = tabtrial.evaluate("models:/table/1", "leeds.csv")
    assert (found["cohort"], found["version"], found["threshold"]) == ("leeds.csv", 1, result.threshold)
    assert found["date"] in (time.strftime("%Y-%m-%d", time.localtime(time.time() - ago)) for ago in (0, 3600))
    assert f"table version 1: evaluation on leeds.csv, {found['date']}" in text_of(found["report"])
    for each, printed in ((result, repr(result)), (found, printing.evaluation(found))):
        summary = text_of(each["report"]).partition("</section>")[0]
        for start in ("It misses --min-sensitivity 0.9", "It is miscalibrated"):
            (caution,) = [caution for caution in each["cautions"] if caution.startswith(start)]
            assert caution in summary
            assert f"CAUTION: {caution}" in printed

    later.head(4).to_csv("john_smith.csv", index=False)
    few = tabtrial.evaluate("models:/table/1", "john_smith.csv")
    assert set(few["too_few_to_tell"]) == set(few["drift"])
    assert "too few to tell whether there is drift" in " ".join(few["cautions"])
    assert "john_smith" not in text_of(few["report"])

    assert Store().client.get_run(few["run_id"]).data.metrics == {}

    batch = tabtrial.monitor("models:/table/1", later, cohort="March")
    stored = text_of(tabtrial.export_report("models:/table/1", "page.html", of="evaluate"))
    assert "their scores are not stored" in stored
    assert "Confusion matrix" in text_of(few["report"])
    assert "Confusion matrix" not in stored
    assert text_of(tabtrial.export_report(f"runs:/{found['run_id']}", "page.html")) == text_of(found["report"])
    cli("report", "table", "--of", "monitor", "-o", "page.html")
    assert f"monitoring of March, {batch['date']}" in text_of("page.html")
    assert not Path("page-files/metrics.csv").exists()
    with pytest.raises(tabtrial.InputError, match="no run"):
        tabtrial.export_report("runs:/0123")


def test_a_changed_risk_is_a_caution_for_a_time_to_an_event(folder):
    options = QUICK | {"event": "has_ended", "models": "cox", "test_size": 0.3}
    result = tabtrial.run(patients(400, "survival"), "outcome", **options)
    assert "beats a Kaplan-Meier estimate" in result.reason
    assert result.cautions == []
    later = patients(400, "survival", seed=1)
    cautions = " ".join(tabtrial.evaluate("table", later.assign(outcome=later.outcome / 3))["cautions"])
    assert "The outcome has shifted" in cautions
    assert "are too low" in cautions
