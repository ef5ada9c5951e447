"""The commands and their flags. Nothing heavy is imported, so that --help answers at once."""

import argparse
from typing import Any, NamedTuple, NoReturn

from tabtrial import config
from tabtrial.options import Options, flag, names
from tabtrial.predictor.errors import InputError, unknown
from tabtrial.tracking.addresses import LOCAL_HOST, UI_PORT

ARGUMENTS = {
    "data": "a table (CSV, TSV, Excel, Parquet, ARFF, Stata, SPSS, SAS), builtin:NAME, a TOML file of options, "
    "or with --query a database's address",
    "rows": "a table (CSV, TSV, Excel, Parquet, ARFF, Stata, SPSS, SAS), or with --query a database's address",
    "model": "a name (its champion), an MLflow model URI or a model's folder",
    "name": "the experiment's and registered model's name",
    "search": "a name (its latest search), NAME@champion, models:/NAME/3, or runs:/RUN_ID",
    "version": "a version's number",
}
# The port after the UI's, so that both can run at once.
SERVE_PORT = 5001
# Most runs need no others, so --help lists them first.
FIRST_OPTIONS = ("target", "name", "time_limit", "trials", "metric", "group", "time", "drop")
# Sets an argument apart from an option of the same name, such as `name`, in argparse's one namespace.
ARGUMENT_MARK = "_"

# A flag that only the command line has: its spellings, and argparse's keywords.
Flag = tuple[tuple[str, ...], dict[str, Any]]
JSON: Flag = (("--json",), {"action": "store_true", "help": "print one JSON document"})
OUTPUT: Flag = (("-o", "--output"), {"metavar": "FILE", "help": "the file to write"})
REASON: Flag = (("--reason",), {"metavar": "TEXT", "help": "why, for the history"})
HOST: Flag = (("--host",), {"metavar": "ADDRESS", "help": f"default: {LOCAL_HOST}, this machine only"})


def _port(default: int) -> Flag:
    return ("--port",), {"type": int, "metavar": "N", "help": f"default: {default}"}


class Command(NamedTuple):
    """What a command is for, and what it takes."""

    help: str
    # Keys of ARGUMENTS.
    arguments: tuple[str, ...]
    options: type[Options] = Options
    flags: tuple[Flag, ...] = (JSON,)


COMMANDS = {
    "run": Command("search, blend, test, register, gate and report", ("data",), config.RunConfig),
    "inspect": Command("show how a table is read, and what to be careful of", ("data",), config.TableOptions),
    "predict": Command("predict a table's rows", ("model", "rows"), config.PredictOptions, flags=(OUTPUT,)),
    "evaluate": Command("assess a model on an external or later cohort", ("model", "rows"), config.EvaluateOptions),
    "monitor": Command("look for drift in rows with no outcome yet", ("model", "rows"), config.MonitorOptions),
    "searches": Command("a name's searches, side by side", ("name",)),
    "prune": Command("free the space of the searches that nothing needs", ("name",), config.PruneOptions),
    "leaderboard": Command("the latest search's studies, ranked", ("name",)),
    "report": Command("export a page, with its figures and tables", ("search",), config.ReportOptions, (OUTPUT, JSON)),
    "export": Command("write a readable model as SQL or as a calculator", ("model",), config.ExportOptions, (OUTPUT,)),
    "compare": Command("models x resampling x default/tuned, with paired tests", ("data",), config.RepeatedConfig),
    "features": Command("single columns, subsets of every size, and odds ratios", ("data",), config.RepeatedConfig),
    "versions": Command("a model's versions and the history of its aliases", ("name",)),
    "promote": Command("make a version champion", ("name", "version"), config.PromoteOptions),
    "rollback": Command("return to the previous champion", ("name",), flags=(REASON, JSON)),
    "ui": Command("start the MLflow UI on this store", (), flags=(_port(UI_PORT), HOST)),
    "serve": Command("serve a model with `mlflow models serve`", ("model",), flags=(_port(SERVE_PORT), HOST)),
}


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, as any other bad input, in place of argparse's page of usage."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class Repeatable(argparse.Action):
    """`--drop a --drop b` means both."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, _: Any = None
    ) -> None:
        earlier = getattr(namespace, self.dest) or ()
        setattr(namespace, self.dest, (*earlier, *names(values)))


def _add_options(command: argparse.ArgumentParser, options: type[Options]) -> None:
    reading = config.ReadOptions.declared()
    reading_group = command.add_argument_group("reading the file")
    for option in sorted(options.declared().values(), key=lambda option: option.name not in FIRST_OPTIONS):
        group = reading_group if option.name in reading else command
        if option.metavar is None:
            # None, and not False, leaves a TOML file's value in force.
            group.add_argument(flag(option.name), help=option.help, action="store_true", default=None)
        elif option.metavar == "a,b" or "=" in option.metavar:
            group.add_argument(flag(option.name), help=option.help, metavar=option.metavar, action=Repeatable)
        else:
            group.add_argument(flag(option.name), help=option.help, metavar=option.metavar)


def _parser() -> Parser:
    # With abbreviations, a new flag could break a script that had shortened an old one.
    parser = Parser(
        prog="tabtrial", description="Tune, test, register and serve a model of a table.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", dest="show_version", help="print the version")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        usage = f"%(prog)s {' '.join(command.arguments).upper()} [options]"
        subparser = subparsers.add_parser(
            name, help=command.help, description=command.help, allow_abbrev=False, usage=usage
        )
        for argument in command.arguments:
            subparser.add_argument(ARGUMENT_MARK + argument, metavar=argument.upper(), help=ARGUMENTS[argument])
        _add_options(subparser, command.options)
        for spellings, keywords in command.flags:
            subparser.add_argument(*spellings, **keywords)
    return parser


def parse(words: list[str]) -> tuple[str, list[str], dict[str, Any]]:
    """The command, its arguments, and the options that were given. A misspelling is refused with the nearest name."""
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        raise unknown("command", words[0], COMMANDS)
    parser = _parser()
    parsed, extra = parser.parse_known_args(words)
    values = vars(parsed)
    command = values.pop("command")
    wants_version = values.pop("show_version")
    arguments = [values.pop(key) for key in list(values) if key.startswith(ARGUMENT_MARK)]
    if extra:
        what = "option" if extra[0].startswith("-") else "argument"
        raise unknown(what, extra[0], [flag(key) for key in values])
    if wants_version:
        return "version", [], {}
    if command is None:
        parser.print_help()
        raise SystemExit(2)
    return command, arguments, {key: value for key, value in values.items() if value is not None}
