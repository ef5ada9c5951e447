"""A study's page is written as a search ends, so no set of trials may break it."""

import xml.etree.ElementTree as ET

from hypothesis import given
from hypothesis import strategies as st
from mlflow.entities import Run, RunData, RunInfo

from tabtrial.families.base import Range
from tabtrial.metrics import METRICS
from tabtrial.records.study_page import study_entry
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.studies import Study
from tabtrial.tracking.recorder import RecordedStudy

SPACE = {"rate": Range(0.001, 1.0, log=True), "depth": Range(0, 3), "<kind>": [None, True, "a&b"]}
RUN = Run(RunInfo("run", "1", "user", "RUNNING", 0, None, "active"), RunData())
PARAMS = st.fixed_dictionaries(
    {"rate": st.sampled_from([0.001, 0.1, 1.0]), "depth": st.integers(0, 3)},
    # A search that an earlier release began may have had fewer hyperparameters.
    optional={"<kind>": st.sampled_from(SPACE["<kind>"])},
)
# Ties, scores that differ only by rounding, and None for a pruned trial.
SCORES = st.sampled_from([None, 0.0, 0.3, 0.1 + 0.2, 1e9])


@given(st.lists(st.tuples(PARAMS, SCORES), min_size=1, max_size=12))
def test_any_trials_give_a_page_with_sound_figures(tmp_path_factory, trials):
    cache = Cache(tmp_path_factory.mktemp("cache"))
    records = []
    for number, (params, score) in enumerate(trials):
        records.append(TrialRecord("mine", number, params, "pruned"))
        if score is not None:
            records[-1] = TrialRecord("mine", number, params, loss=score, metrics={"cv_rmse": score})
    best = min(records, key=lambda record: record.rank)
    cache.add(best, {"space": Study("mine", SPACE, [], 0, None, []).space_as_json()})

    entry = study_entry(RecordedStudy(RUN, records, best, None, is_finished=True), cache, METRICS["rmse"])
    assert entry.description.startswith(f"{len(trials)} trial")
    assert ("importance.svg" in entry.files) == (best.state == "complete")
    for figure in entry.files.values():
        assert ET.fromstring(figure).tag.endswith("svg")
        assert "nan" not in figure
