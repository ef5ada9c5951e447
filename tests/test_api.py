"""The Python interface can be learned from Python: its examples run, and its keywords are documented and typed."""

import contextlib
import doctest
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tables import QUICK, environment, patients

import tabtrial
from tabtrial.cli.parser import COMMANDS

EXPORTED = {name: getattr(tabtrial, name) for name in tabtrial.__all__}
FUNCTIONS = {name: value for name, value in EXPORTED.items() if value.__module__.startswith("tabtrial.api.")}
TAUGHT = FUNCTIONS | {
    "AutoClassifier": tabtrial.AutoClassifier,
    "AutoRegressor": tabtrial.AutoRegressor,
    "Predictor.predict": tabtrial.Predictor.predict,
    "Predictor.explain": tabtrial.Predictor.explain,
    "Predictor.as_estimator": tabtrial.Predictor.as_estimator,
}


@pytest.fixture(scope="module")
def two_versions(tmp_path_factory):
    """What the examples assume: patients.csv, and a model "patients" whose version 2 replaced version 1."""
    folder = tmp_path_factory.mktemp("examples")
    with contextlib.chdir(folder):
        patients(500).to_csv("patients.csv", index=False)
        for _ in range(2):
            tabtrial.run("patients.csv", "outcome", **QUICK)
        tabtrial.promote("patients", 2, force=True)
    return folder


@pytest.mark.xdist_group("examples")
@pytest.mark.parametrize("name", TAUGHT)
def test_the_examples_run(two_versions, folder, name):
    shutil.copytree(two_versions, folder, dirs_exist_ok=True)
    assumed = {"tabtrial": tabtrial, "frame": patients(500), "later": patients(200, seed=1)}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(TAUGHT[name]), assumed, name, None, 0)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


@pytest.mark.parametrize("name", TAUGHT)
def test_the_signature_and_the_docstring_list_the_same_keywords(name):
    parameters = [each for each in inspect.signature(TAUGHT[name]).parameters.values() if each.name != "self"]
    section = re.search(r"Parameters\n-+\n(.*?)\n\n", inspect.getdoc(TAUGHT[name]), re.DOTALL)
    documented = re.findall(r"^(\w+) : .+\n    \S", section[1], re.MULTILINE) if section else []
    assert documented == [each.name for each in parameters]
    assert not [each for each in parameters if each.kind == each.VAR_KEYWORD or each.annotation is each.empty]


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() & FUNCTIONS.keys()))
def test_every_option_of_a_command_is_a_keyword_of_its_function(name):
    assert COMMANDS[name].options.declared().keys() <= inspect.signature(FUNCTIONS[name]).parameters.keys()


def test_a_result_documents_each_of_its_fields():
    documented = re.findall(r"^([\w, ]+) : ", inspect.getdoc(tabtrial.RunResult), re.MULTILINE)
    assert set(", ".join(documented).split(", ")) == set(inspect.signature(tabtrial.RunResult).parameters)


USERS_SCRIPT = """\
import tabtrial
result: tabtrial.RunResult = tabtrial.run("patients.csv", "outcome", time_limit=60, models=["logistic"], quiet=True)
auc: float = tabtrial.run("patients.csv", target="outcome", drop="ward").test["roc_auc"]
model: tabtrial.Predictor = tabtrial.load(result.model_uri)
tabtrial.promote("patients", 2, force=True)
tabtrial.rnu("patients.csv", "outcome")  # attr-defined
tabtrial.run("patients.csv", "outcome", time_limt=60)  # call-arg
tabtrial.run("patients.csv", "outcome", time_limit="long")  # arg-type
tabtrial.predict("patients", "new.csv", explian=True)  # call-arg
tabtrial.AutoClassifier(trials="many")  # arg-type
result.tset  # attr-defined
"""


def test_mypy_refuses_a_users_mistakes_and_nothing_else(folder):
    Path("script.py").write_text(USERS_SCRIPT)
    # Only tabtrial's own types are read, which takes seconds and not a minute.
    flags = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent", "--config-file="]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, "script.py"],
        env=environment(MYPYPATH=str(Path(tabtrial.__file__).parents[1])),
        capture_output=True,
        text=True,
    )
    found = re.findall(r"^script.py:(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.MULTILINE)
    lines = enumerate(USERS_SCRIPT.splitlines(), 1)
    assert found == [(str(number), line.partition("# ")[2]) for number, line in lines if "#" in line], done
    assert Path(tabtrial.__file__).with_name("py.typed").exists()
