"""Predicting a folder of Parquet files, here or on a Dask cluster."""

import contextlib
import functools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tabtrial.commands.predict import scored_blocks
from tabtrial.config import PredictOptions
from tabtrial.data.formats.folders import Part, parts
from tabtrial.data.reading import Reader
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.model import Predictor
from tabtrial.report.console import Console
from tabtrial.search.executors import open_executor

# The output's first column, which names each row's file.
FILE_COLUMN = "file"
# Enough that no worker waits for the writing, and few enough to bound the memory of unwritten results.
FILES_PER_WORKER = 2


@dataclass(frozen=True)
class Scoring:
    """What every worker is sent once."""

    predictor: Predictor
    options: PredictOptions


# A file's predictions, and the notices about its rows.
Scored = tuple[list[pd.DataFrame], list[str]]


def folder_predictions(
    predictor: Predictor, folder: Path, options: PredictOptions, console: Console
) -> Iterator[pd.DataFrame]:
    """Predictions in the order of the files' names. Each file is read and checked as if it were given alone."""
    scoring = Scoring(predictor, options)
    files = parts(folder)
    notices: list[str] = []
    if options.scheduler:
        for blocks, found in _on_cluster(scoring, files, options.scheduler):
            notices += found
            yield from blocks
    else:
        for part in files:
            yield from _blocks(scoring, part, notices)
    console.notices(notices)


def _on_cluster(scoring: Scoring, files: list[Part], scheduler: str) -> Iterator[Scored]:
    with contextlib.closing(open_executor(None, scheduler)) as executor:
        # A cluster needs no scratch folder.
        executor.share(scoring, Path())
        running: deque[Future[Scored]] = deque()
        for part in files:
            running.append(executor.submit(_score_on_worker, part))
            if len(running) >= FILES_PER_WORKER * executor.n_workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _score_on_worker(scoring: Scoring, part: Part) -> Scored:
    if not part.path.exists():
        raise InputError(f"A Dask worker finds no {part.path}. Mount the folder at the same path on every worker.")
    notices: list[str] = []
    return list(_blocks(scoring, part, notices)), notices


def _blocks(scoring: Scoring, part: Part, notices: list[str]) -> Iterator[pd.DataFrame]:
    """The predictions of one file. What is noticed about it is added to `notices`."""
    reader = Reader(part, scoring.options, scoring.predictor.schema.columns)
    notify = functools.partial(_add_notices, notices, part)
    try:
        for block in scored_blocks(scoring.predictor, reader, scoring.options, notify):
            if FILE_COLUMN in block:
                raise InputError(f"--keep cannot carry {FILE_COLUMN!r}: the output has a column of that name.")
            block.insert(0, FILE_COLUMN, part.name)
            yield block
    except InputError as error:
        raise InputError(f"{part.name}: {error}") from None


def _add_notices(notices: list[str], part: Part, found: list[object]) -> None:
    notices.extend(f"{part.name}: {notice}" for notice in found)
