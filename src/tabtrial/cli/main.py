"""Running a command, and turning its outcome into output and an exit code."""

import gc
import io
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import tabtrial
from tabtrial import api
from tabtrial.cli.parser import parse
from tabtrial.locations import is_address
from tabtrial.predictor.errors import DriftError, InputError, NotPromotedError, TabtrialError, redacted
from tabtrial.tracking.environment import explained_failures

# A time limit bounds the whole command, imports included.
STARTED = time.monotonic()


def _run(data: str, **options: Any) -> Any:
    from tabtrial.search.processes import prepare_to_fork

    return api.run_since(STARTED, prepare_to_fork(), data, **options)


# The commands that return a result to print. `printing.WRITERS` turns each into text.
API_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "run": _run,
    "inspect": api.inspect,
    "evaluate": api.evaluate,
    "monitor": api.monitor,
    "searches": api.searches,
    "prune": api.prune,
    "leaderboard": api.leaderboard,
    "report": api.export_report,
    "compare": api.compare,
    "features": api.features,
    "versions": api.versions,
    "promote": api.promote,
    "rollback": api.rollback,
}

# Exit codes. The last two are the shell's own for SIGINT and SIGPIPE.
SUCCESS = 0
FAILURE = 1
BAD_INPUT = 2
INTERRUPTED = 130
READER_LEFT = 141
# Imports and reading make millions of objects, and next to no garbage.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> NoReturn:
    """Run the command in `sys.argv` and exit. A known failure is one line on stderr, never a traceback."""
    words = sys.argv[1:]
    _prepare_process()
    try:
        with explained_failures():
            code = _dispatch(*parse(words))
            sys.stdout.flush()
    except InputError as error:
        code = _fail(error, BAD_INPUT)
    except TabtrialError as error:
        code = _fail(error)
    except MemoryError:
        code = _fail("There is not enough memory for this table. Use fewer rows or columns, or fewer --jobs.")
    except KeyboardInterrupt:
        advice = " To continue, repeat the command with --resume." if words[:1] == ["run"] else ""
        code = _fail(f"Interrupted.{advice}", INTERRUPTED)
    except BrokenPipeError:
        # An ordinary exit would flush into the closed pipe, and complain.
        os._exit(READER_LEFT)
    gc.freeze()  # Collecting the libraries' objects at exit would take over a second.
    sys.exit(code)


def _prepare_process() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character of a name must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Both raise KeyboardInterrupt, so that a search is left in a state that can be resumed.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)


def _fail(message: object, code: int = FAILURE) -> int:
    if sys.stderr.isatty():
        # Erases the line of progress.
        sys.stderr.write("\r\x1b[K")
    print(f"tabtrial: {redacted(message)}", file=sys.stderr)
    return code


def _dispatch(command: str, arguments: list[str], options: dict[str, Any]) -> int:
    if command in API_FUNCTIONS:
        return _call_and_print(command, arguments, options)
    if command == "version":
        print(tabtrial.__version__)
    elif command == "predict":
        _predict(*arguments, **options)
    elif command == "export":
        written = api.export(*arguments, **options)
        sys.stdout.write(f"Wrote {written}\n" if isinstance(written, Path) else written)
    else:
        from tabtrial.cli import launchers

        getattr(launchers, command)(*arguments, **options)
    return SUCCESS


def _predict(model: str, rows: str, output: str | None = None, **options: Any) -> None:
    from tabtrial.cli.output import write_predictions

    destination = Path(output) if output else None
    source: Path | None = Path(rows)
    if is_address(rows):
        from tabtrial.data.formats import database

        source = database.file_of(database.parsed(rows))
    write_predictions(api.predict_in_blocks(model, rows, **options), destination, source)


def _call_and_print(command: str, arguments: list[str], options: dict[str, Any]) -> int:
    wants_json = options.pop("json", False)
    code = SUCCESS
    try:
        result = API_FUNCTIONS[command](*arguments, **options)
    except (NotPromotedError, DriftError) as refusal:
        # The work itself succeeded, so its result is still printed.
        result = refusal.result
        code = _fail(refusal)
    print(_as_json(result) if wants_json else _as_text(command, result))
    if command in ("promote", "rollback"):
        return _after_promotion(result)
    return code


def _after_promotion(result: dict[str, Any]) -> int:
    from tabtrial.registry.gate import restart_notice

    if not result["promoted"]:
        return FAILURE
    print(restart_notice(result["name"]), file=sys.stderr)
    return SUCCESS


def _as_json(result: Any) -> str:
    if isinstance(result, Path):
        result = {"report": str(result)}
    elif hasattr(result, "to_dict"):
        result = result.to_dict()
    # NaN and infinity are not JSON, so a round trip turns them into null.
    plain = json.loads(json.dumps(result), parse_constant=lambda _: None)
    return json.dumps(plain, indent=1)


def _as_text(command: str, result: Any) -> str:
    from tabtrial.cli.printing import WRITERS
    from tabtrial.report.console import printable

    return printable(WRITERS[command](result))
