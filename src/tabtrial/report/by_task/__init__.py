"""What the report says and draws differently for each task."""

from tabtrial.predictor.target import TaskName
from tabtrial.report.by_task.base import TaskReport
from tabtrial.report.by_task.classes import BinaryReport, MulticlassReport
from tabtrial.report.by_task.regression import RegressionReport
from tabtrial.report.by_task.survival import SurvivalReport
from tabtrial.tasks.base import Task

REPORTS: dict[TaskName, type[TaskReport]] = {
    "binary": BinaryReport,
    "multiclass": MulticlassReport,
    "regression": RegressionReport,
    "survival": SurvivalReport,
}


def report_for(task: Task) -> TaskReport:
    """The wording and the figures for this task."""
    return REPORTS[task.name](task.target)
