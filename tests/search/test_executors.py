import inspect
import subprocess
import sys

import pytest
from loky import process_executor
from tables import environment

from tabtrial.search.executors import RESTART_WARNING


def test_loky_still_words_its_restart_warning_as_the_filter_expects():
    # Provoking the warning would take a worker that grows by hundreds of megabytes.
    assert f'"{RESTART_WARNING}' in inspect.getsource(process_executor)


FORKING = """
import os, sys
from tabtrial.search.processes import one_process, prepare_to_fork

prepare_to_fork()
sys.mark = "inherited"
pool = one_process(is_forked=True)

def grow():
    sys.ballast = getattr(sys, "ballast", []) + [bytearray(b"x") * 2**24]
    return getattr(sys, "mark", "fresh")

marks = [pool.submit(grow).result()]
while marks[-1] == "inherited":
    pool.submit(__import__("time").sleep, 0.6).result()
    marks.append(pool.submit(grow).result())
print(marks[0], marks[-1])
pool.shutdown(kill_workers=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_forked_process_that_grows_is_replaced_by_a_fresh_one():
    variables = environment(LOKY_MAX_MEMORY_LEAK_SIZE="1e6")
    done = subprocess.run([sys.executable, "-c", FORKING], env=variables, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["inherited", "fresh"], done.stderr
