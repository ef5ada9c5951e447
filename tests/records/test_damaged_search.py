"""Damage to the files under `.tabtrial/` is refused or made good, and never changes a number."""

import json
import re
import shutil

import numpy as np
import pytest
from tables import QUICK, patients

import tabtrial
from tabtrial.predictor import storage
from tabtrial.search.cache import DamagedSearchError
from tabtrial.tracking.store import Store


def run(**options):
    return tabtrial.run(patients(), "outcome", **QUICK | options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, run()


@pytest.fixture
def workspace(finished, folder):
    shutil.copytree(finished[0], folder, dirs_exist_ok=True)
    (state,) = folder.glob(".tabtrial/**/state.json")
    return state.parent


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def empty(path):
    path.write_bytes(b"")


def change_a_number(path):
    content = path.read_bytes()
    if path.suffix == ".json":
        path.write_bytes(re.sub(rb'("loss"|"trials"): ', rb"\1: -", content, count=1))
    else:
        path.write_bytes(bytes([content[0] ^ 1]) + content[1:])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("state.json", cut),
        ("state.json", change_a_number),
        ("state.json", lambda path: path.write_text("[]")),
        ("final/trials/logistic-0.json", cut),
        ("final/trials/logistic-0.json", change_a_number),
        ("final/trials/logistic-0.json", lambda path: path.write_text("{}")),
        ("final/pool/logistic-0/manifest.json", empty),
        ("final/pool/logistic-0/arrays.bin", change_a_number),
        ("final/pool/logistic-0/out_of_fold/arrays.bin", change_a_number),
        ("final/pool/logistic-0", shutil.rmtree),
    ],
)
def test_a_damaged_file_is_a_clear_error(workspace, name, damage):
    damage(workspace / name)
    with pytest.raises(DamagedSearchError, match="run without --resume"):
        run(resume=True, trials=2)
    assert len(tabtrial.versions("table")["versions"]) == 1


def test_a_lost_trial_is_refused_if_the_search_is_over_and_made_again_if_it_goes_on(workspace, finished):
    (workspace / "final/trials/logistic-0.json").unlink()
    Store().client.delete_model_version("table", "1")
    with pytest.raises(DamagedSearchError):
        run(resume=True)
    extended = run(resume=True, trials=2)
    assert extended.trials == 2
    assert extended.leaderboard[0]["default"] == finished[1].leaderboard[0]["default"]


def test_a_new_search_starts_whatever_became_of_the_old_one(workspace, finished):
    for path in filter(lambda path: path.is_file(), workspace.rglob("*")):
        cut(path)
    (workspace.parent / "a stray folder").mkdir()
    assert run().test == finished[1].test
    assert not workspace.exists()


def test_the_first_releases_files_without_checksums_are_read_unless_cut(workspace):
    for path in (workspace / "state.json", workspace / "final/trials/logistic-0.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "checksum"}))
    newer = workspace / "final/pool/logistic-0/out_of_fold"
    outputs = storage.load(newer)
    shutil.rmtree(newer)
    older = newer.with_suffix(".npy")
    np.save(older, outputs)
    cut(older)
    with pytest.raises(DamagedSearchError):
        run(resume=True, trials=2)
    np.save(older, outputs)
    assert run(resume=True, trials=2).trials == 2
