"""The questions, by the name that a model stores as its `task`."""

from fewphoton_designer.poisson.options import Task, require_choice
from fewphoton_designer.poisson.questions.identify.question import Identify
from fewphoton_designer.poisson.questions.predict.question import Predict
from fewphoton_designer.poisson.questions.quantify.question import Quantify
from fewphoton_designer.poisson.questions.question import Question

_QUESTIONS: dict[Task, Question] = {"identify": Identify(), "quantify": Quantify(), "predict": Predict()}


def question_of(task: Task) -> Question:
    """Raises `InputError` for a task that this version does not know."""
    require_choice("task", task, Task)
    return _QUESTIONS[task]
