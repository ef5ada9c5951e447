"""Damage to a model's files gives a clear error, never a wrong number."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tables import QUICK, fit, patients

import tabtrial
from tabtrial.predictor import storage

SAVED = Path(__file__).parent / "saved_models"
CUTS = {
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "a byte short": lambda path: path.write_bytes(path.read_bytes().rstrip(b"\n")[:-1]),
    "emptied": lambda path: path.write_bytes(b""),
    "doubled": lambda path: path.write_bytes(path.read_bytes() * 2),
    "deleted": Path.unlink,
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    storage.save(fit(patients()).predictor, folder)
    return folder


@pytest.mark.parametrize("name", [storage.MANIFEST, storage.ARRAYS])
def test_no_flipped_bit_changes_a_prediction_in_silence(saved, tmp_path, name):
    folder = shutil.copytree(saved, tmp_path / "copy")
    whole = (folder / name).read_bytes()
    expected = storage.load(folder).predict(patients(5))
    for position in [*range(60), *np.random.default_rng(0).integers(len(whole), size=300)]:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        (folder / name).write_bytes(damaged)
        try:
            predictor = storage.load(folder)
        except tabtrial.TabtrialError:
            continue
        assert predictor.predict(patients(5)).equals(expected)


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("name", [storage.MANIFEST, storage.ARRAYS])
def test_a_file_of_the_wrong_size_is_refused_in_every_format(saved, tmp_path, name, cut):
    oldest = [min((SAVED / f"format-{number}").iterdir()) for number in (1, 2)]
    for index, model in enumerate([*oldest, saved]):
        folder = shutil.copytree(model, tmp_path / str(index))
        CUTS[cut](folder / name)
        with pytest.raises(storage.DamagedModelError):
            storage.load(folder)


def test_a_damaged_champion_stops_its_own_use_but_no_new_run(folder):
    tabtrial.run(patients(500), "outcome", **QUICK)
    (data,) = folder.glob("mlruns/**/data/tabtrial")
    for name in ("arrays.bin", "lineage.json", "reference.json"):
        whole = (data / name).read_bytes()
        CUTS["halved"](data / name)
        with pytest.raises(tabtrial.TabtrialError, match="is damaged"):
            tabtrial.evaluate("table", patients(seed=1))
        if name != "reference.json":
            assert "(version 1) cannot be loaded" in tabtrial.run(patients(500), "outcome", **QUICK).reason
        (data / name).write_bytes(whole)


def test_a_changed_number_in_a_models_records_is_refused(folder):
    tabtrial.run(patients(500), "outcome", **QUICK)
    (reference,) = folder.rglob("reference.json")
    reference.write_text(reference.read_text().replace('"constant": [0.', '"constant": [0.0'))
    with pytest.raises(tabtrial.TabtrialError, match=r"reference\.json does not match its checksum"):
        tabtrial.evaluate("table", patients(seed=1))
