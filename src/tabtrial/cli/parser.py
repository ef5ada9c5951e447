"""The commands and their flags. Nothing heavy is imported, so that --help answers at once."""

import argparse
from typing import Any, NoReturn

from tabtrial import config
from tabtrial.options import Options, flag, names
from tabtrial.predictor.errors import InputError, unknown

ARGUMENTS = {
    "data": "a table (CSV, TSV, Excel, Parquet, ARFF, Stata, SPSS, SAS), builtin:NAME, or a TOML file of options",
    "rows": "a table (CSV, TSV, Excel, Parquet, ARFF, Stata, SPSS, SAS)",
    "model": "a name (its champion), an MLflow model URI or a model's folder",
    "name": "the experiment's and registered model's name",
    "version": "a version's number",
}
# Command -> its help, its arguments and its options.
COMMANDS: dict[str, tuple[str, tuple[str, ...], type[Options]]] = {
    "run": ("search, blend, test, register, gate and report", ("data",), config.RunConfig),
    "inspect": ("show how a table is read, and what to be careful of", ("data",), config.TableOptions),
    "predict": ("predict a table's rows, as CSV", ("model", "rows"), config.PredictOptions),
    "evaluate": ("assess a model on an external or later cohort", ("model", "rows"), config.EvaluateOptions),
    "leaderboard": ("the latest search's studies, ranked", ("name",), Options),
    "report": ("export the latest report, with its figures and tables", ("name",), Options),
    "compare": ("models x resampling x default/tuned, with paired tests", ("data",), config.RepeatedConfig),
    "features": ("single columns, subsets of every size, and odds ratios", ("data",), config.RepeatedConfig),
    "versions": ("a model's versions and the history of its aliases", ("name",), Options),
    "promote": ("make a version champion", ("name", "version"), config.PromoteOptions),
    "rollback": ("return to the previous champion", ("name",), Options),
    "ui": ("start the MLflow UI on this store", (), Options),
    "serve": ("serve a model with `mlflow models serve`", ("model",), Options),
}
FIRST_OPTIONS = ("target", "name", "time_limit", "trials", "metric", "group", "time", "drop")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class Repeatable(argparse.Action):
    """`--drop a --drop b` means both."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, _: Any = None
    ) -> None:
        setattr(namespace, self.dest, (*(getattr(namespace, self.dest) or ()), *names(values)))


def _add_options(command: argparse.ArgumentParser, options: type[Options]) -> None:
    reading = config.ReadOptions.declared()
    reading_group = command.add_argument_group("reading the file")
    for option in sorted(options.declared().values(), key=lambda option: option.name not in FIRST_OPTIONS):
        group = reading_group if option.name in reading else command
        if option.metavar is None:
            group.add_argument(flag(option.name), help=option.help, action="store_true", default=None)
        elif option.metavar == "a,b" or "=" in option.metavar:
            group.add_argument(flag(option.name), help=option.help, metavar=option.metavar, action=Repeatable)
        else:
            group.add_argument(flag(option.name), help=option.help, metavar=option.metavar)


def parse(arguments: list[str]) -> tuple[str, list[str], dict[str, Any]]:
    """The command, its arguments, and the options that were given."""
    parser = Parser(
        prog="tabtrial", description="Tune, test, register and serve a model of a table.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", dest="show_version", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (about, positional, options) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=about,
            description=about,
            allow_abbrev=False,
            usage=f"%(prog)s {' '.join(positional).upper()} [options]",
        )
        for argument in positional:
            command.add_argument(f"_{argument}", metavar=argument.upper(), help=ARGUMENTS[argument])
        _add_options(command, options)
        if name in ("predict", "report"):
            command.add_argument("-o", "--output", metavar="FILE", help="the file to write")
        if name == "rollback":
            command.add_argument("--reason", metavar="TEXT", help="why, for the history")
        if name in ("ui", "serve"):
            command.add_argument("--port", type=int, metavar="N", help=f"default: {5000 if name == 'ui' else 5001}")
            command.add_argument("--host", metavar="ADDRESS", help="default: 127.0.0.1, this machine only")
        elif name != "predict":
            command.add_argument("--json", action="store_true", help="print one JSON document")
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        raise unknown("command", arguments[0], COMMANDS)
    parsed, extra = parser.parse_known_args(arguments)
    given = {key: value for key, value in vars(parsed).items() if value is not None}
    if extra:
        known = [flag(key) for key in vars(parsed) if key[0] != "_" and key not in ("command", "show_version")]
        raise unknown("option" if extra[0].startswith("-") else "argument", extra[0], known)
    if given.pop("show_version"):
        return "version", [], {}
    if "command" not in given:
        parser.print_help()
        raise SystemExit(2)
    return given.pop("command"), [given.pop(key) for key in list(given) if key[0] == "_"], given
