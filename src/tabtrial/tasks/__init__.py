"""What is particular to predicting two classes, several, a number, or a time to an event.

A new task is a file here with a subclass of `Task`, and a line in `TASKS`. The predictor and the report each have a
table by task too, and families declare the tasks that they fit.
"""

from tabtrial.predictor.target import Target
from tabtrial.tasks.base import Task
from tabtrial.tasks.binary import Binary
from tabtrial.tasks.multiclass import Multiclass
from tabtrial.tasks.regression import Regression
from tabtrial.tasks.survival import Survival

TASKS: dict[str, type[Task]] = {task.name: task for task in (Binary, Multiclass, Regression, Survival)}


def task_of(target: Target) -> Task:
    """The task of predicting this target."""
    return TASKS[target.task](target)
