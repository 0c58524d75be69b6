"""Many tests need the same few models and designs, so the services that they start compute each only once."""

import hashlib
import io
import os
import pickle

from fewphoton.lab.design.in_worker import learn
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton_designer import poisson

COMPUTE = ProcessPool.compute


def digest(task):
    arguments = [each.to_arrays() if isinstance(each, poisson.Model) else each for each in task.args]
    pickler = pickle.Pickler(written := io.BytesIO())
    pickler.fast = True  # so that equal values give equal bytes, whichever objects hold them
    pickler.dump((task.func, arguments, task.keywords))
    return hashlib.sha256(written.getvalue()).hexdigest()


def remembering(folder):
    """A `ProcessPool.compute` whose results are shared through this folder, which lasts for one session."""

    def compute(pool, task, *watchers):
        if getattr(task, "func", None) not in (learn, poisson.design_masks):
            return COMPUTE(pool, task, *watchers)
        path = folder / f"{digest(task)}.pickle"
        if not path.exists():
            draft = folder / f"{os.getpid()}-{id(task)}.draft"
            draft.write_bytes(pickle.dumps(COMPUTE(pool, task, *watchers)))
            draft.replace(path)
        return pickle.loads(path.read_bytes())

    return compute
