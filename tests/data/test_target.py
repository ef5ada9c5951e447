"""What stands in the target column, and what of it may be stored."""

import pytest
from tables import patients

import tabtrial
from tabtrial.config import RunConfig
from tabtrial.logged_options import as_record


@pytest.mark.parametrize("remark", ["transferred to Zyxville", "MRN44712"])
def test_a_remark_in_one_target_cell_is_no_class(remark):
    frame = patients(100)
    frame.loc[9, "outcome"] = remark
    with pytest.raises(tabtrial.InputError, match="looks like a remark"):
        tabtrial.inspect(frame, "outcome")
    assert tabtrial.inspect(frame, "outcome", missing=[remark])["task"] == "binary"
    assert tabtrial.inspect(frame, "outcome", task="multiclass")["task"] == "multiclass"


def test_a_rare_label_like_the_others_stays_a_class():
    frame = patients(100)
    frame.loc[9, "outcome"] = "very ill"
    assert tabtrial.inspect(frame, "outcome")["task"] == "multiclass"


def test_of_the_missing_values_only_codes_are_logged():
    config = RunConfig.parse({"target": "outcome", "missing": ["-200", "ND", "see Mrs Zelda", "40417733"]})
    assert as_record(config)["missing"] == ["-200", "ND", "(text)", "(text)"]
