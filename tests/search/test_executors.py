import inspect

from loky import process_executor

from tabtrial.search.executors import RESTART_WARNING


def test_loky_still_words_its_restart_warning_as_the_filter_expects():
    # Provoking the warning would take a worker that grows by hundreds of megabytes.
    assert f'"{RESTART_WARNING}' in inspect.getsource(process_executor)
