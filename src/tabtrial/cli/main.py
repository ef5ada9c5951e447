"""Running a command, and turning its outcome into output and an exit code."""

import functools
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
from tabtrial.predictor.errors import InputError, NotPromotedError, TabtrialError, redacted
from tabtrial.tracking.environment import explained_failures

# A time limit bounds the whole command, imports included.
STARTED = time.monotonic()
API_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "run": functools.partial(api.run_since, STARTED),
    "inspect": api.inspect,
    "evaluate": api.evaluate,
    "leaderboard": api.leaderboard,
    "report": api.export_report,
    "compare": api.compare,
    "features": api.features,
    "versions": api.versions,
    "promote": api.promote,
    "rollback": api.rollback,
}


def main() -> NoReturn:
    gc.set_threshold(100_000)  # Imports and reading make millions of objects, and next to no garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character of a name must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        with explained_failures():
            code = _dispatch(*parse(sys.argv[1:]))
            sys.stdout.flush()
    except TabtrialError as error:
        code = _fail(error, 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        code = _fail("There is not enough memory for this table. Use fewer rows or columns, or fewer --jobs.", 1)
    except KeyboardInterrupt:
        code = _fail(
            "Interrupted." + " To continue, repeat the command with --resume." * (sys.argv[1:2] == ["run"]), 130
        )
    except BrokenPipeError:
        os._exit(141)
    gc.freeze()  # Collecting the libraries' objects at exit would take over a second.
    sys.exit(code)


def _fail(message: object, code: int) -> int:
    print("\r\x1b[K" * sys.stderr.isatty() + f"tabtrial: {redacted(message)}", file=sys.stderr)
    return code


def _dispatch(command: str, arguments: list[str], options: dict[str, Any]) -> int:
    as_json, code = options.pop("json", False), 0
    if command == "version":
        print(tabtrial.__version__)
    elif command in ("ui", "serve"):
        from tabtrial.cli import launchers

        getattr(launchers, command)(*arguments, **options)
    elif command == "predict":
        from tabtrial.cli.output import write_csv

        output = options.pop("output", None)
        write_csv(api.predict_in_blocks(*arguments, **options), output and Path(output), Path(arguments[1]))
    else:
        try:
            result = API_FUNCTIONS[command](*arguments, **options)
        except NotPromotedError as refusal:
            result, code = refusal.result, _fail(refusal, 1)
        print(_as_json(result) if as_json else _as_text(command, result))
        if command in ("promote", "rollback"):
            from tabtrial.registry.gate import restart_notice

            code = int(not result["promoted"])
            print(restart_notice(result["name"]) * result["promoted"], file=sys.stderr)
    return code


def _as_json(result: Any) -> str:
    plain = {"report": str(result)} if isinstance(result, Path) else getattr(result, "to_dict", lambda: result)()
    # NaN and infinity are not JSON.
    return json.dumps(json.loads(json.dumps(plain), parse_constant=lambda _: None), indent=1)


def _as_text(command: str, result: Any) -> str:
    from tabtrial.cli import printing
    from tabtrial.commands.result import leaderboard_text
    from tabtrial.report.console import printable

    writers: dict[str, Any] = {
        "run": repr,
        "inspect": printing.inspection,
        "evaluate": printing.evaluation,
        "leaderboard": leaderboard_text,
        "report": lambda path: f"Wrote {path}, and its figures and tables in {path.with_name(path.stem + '-files')}",
        "compare": printing.comparison,
        "features": printing.features,
        "versions": printing.versions,
        "promote": printing.promotion,
        "rollback": printing.promotion,
    }
    return printable(writers[command](result))
