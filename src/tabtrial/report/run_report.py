"""The report of a run."""

import pandas as pd

from tabtrial.data.findings import counted
from tabtrial.data.profile import MOST_SHOWN_CLASSES, summary_by_outcome
from tabtrial.report import readability, sentences
from tabtrial.report.by_task import report_for
from tabtrial.report.document import Block, Bullets, Document, Grid, Text
from tabtrial.report.explanation import explanation_blocks
from tabtrial.report.performance import performance_blocks, subgroup_blocks, summary_blocks
from tabtrial.report.search import search_blocks
from tabtrial.training.testing import TestedModel

# Of columns and of findings.
MOST_LISTED = 100
SUMMARY = "Summary"


def run_report(run: TestedModel) -> Document:
    """All but the gate's verdict, which belongs at the end of the summary."""
    found = run.assessment
    rule = sentences.decision_rule(run)
    opening = [sentences.what_won(run), sentences.directions(run)]
    sections: dict[str, list[Block]] = {
        SUMMARY: [
            Text(" ".join(filter(None, opening))),
            *summary_blocks(found, sentences.cautions(run)),
            *map(Text, readability.alternative_sentences(run, is_published=True)),
        ],
        "The model": readability.served_blocks(run),
        "Test performance": performance_blocks(found),
        "Decision threshold": [Text(rule)] if rule else [],
        "Subgroups": subgroup_blocks(found),
        "What drives the predictions": explanation_blocks(run.model.predictor, run.explanation),
        "A readable alternative": readability.alternative_blocks(run),
        "Data": _data(run),
        "The search": search_blocks(run.setup.prepared.plan, run.model.winner),
        "Methods": [Text(sentences.methods_paragraph(run)), _tripod(run)],
    }
    return Document(f"{run.setup.name}: predicting {report_for(found.task).outcome}", sections)


def _data(run: TestedModel) -> list[Block]:
    table = run.setup.table
    parts = {
        "Training": run.setup.prepared.dataset.outcomes,
        "Outer folds" if run.setup.outer_folds else "Test": run.assessment.outcomes,
    }
    if run.setup.whole:
        parts["Refit"] = run.setup.whole.dataset.outcomes
    wording = report_for(table.outcomes.task)
    splits = [{"Split": name, "Rows": len(part)} | wording.split_summary(part) for name, part in parts.items()]
    caption = "The columns that the search could use."
    if len(table.target.classes) > MOST_SHOWN_CLASSES:
        caption += f" With more than {MOST_SHOWN_CLASSES} classes, they are not described class by class."
    if table.outcomes.is_weighted:
        caption += " This describes the sample, without its weights."
    if len(table.features) > MOST_LISTED:
        caption += f" The first {MOST_LISTED} of {len(table.features):,} are shown."
    blocks: list[Block] = [
        Grid("splits", pd.DataFrame(splits), "Rows and events."),
        Grid("columns", summary_by_outcome(table, table.features[:MOST_LISTED]), caption),
    ]
    if table.ignored:
        left_out = pd.DataFrame(list(table.ignored.items())[:MOST_LISTED], columns=["Column", "Reason"])
        blocks.append(Grid("left_out", left_out, "Columns left out."))
    return [*blocks, Bullets([finding.message for finding in run.findings[:MOST_LISTED]])]


def _tripod(run: TestedModel) -> Grid:
    table = run.setup.table
    task = table.outcomes.task
    config = run.setup.config
    n_incomplete = int(table.frame[table.features].isna().any(axis=1).sum())
    rebalancing = ", ".join(run.setup.prepared.plan.rebalancing)
    imbalance = f"Searched: {rebalancing}, with recalibration." if rebalancing else "No rebalancing was used."
    subgroups = ", ".join(config.subgroups)
    items = {
        "Source of data": config.source or "For the authors: setting, dates, eligibility and treatments.",
        "Data preparation": f"Columns left out: {len(table.ignored):,}. The checks' findings are under Data.",
        "Outcome": f"{report_for(task).outcome} ({task.name}). For the authors: its definition, timing and blinding.",
        "Predictors": (
            f"{counted(len(table.features), 'column')}, listed under Data. For the authors: how and when each was "
            "measured."
        ),
        "Sample size": (
            f"All {len(table.outcomes):,} rows with an outcome were used. For the authors: why that is enough."
        ),
        "Missing data": (
            f"Rows that lack a predictor: {n_incomplete:,}. Trees route missing values; other models use the training "
            "fold's median and an indicator."
        ),
        "Partitioning": sentences.split(run),
        "Model building": sentences.modelling(run),
        "Class imbalance": imbalance,
        "Fairness": f"Performance is given by {subgroups}." if subgroups else "No subgroups were examined.",
        "Model output": sentences.output(run),
        "Model performance": f"See Test performance. {sentences.uncertainty(run)}",
        "Model specification": f"The MLflow model {run.setup.name} holds every parameter, and the code to predict.",
    }
    items |= readability.tripod_items(run)
    caption = "TRIPOD+AI topics that software can fill. This is an aid to reporting, not a claim of compliance."
    return Grid("tripod", pd.DataFrame(items.items(), columns=["Topic", "This run"]), caption)
