"""Worker processes, so that neither a request nor a measurement waits for heavy computation."""

import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from fewphoton.errors import STOPPING, RefusedError, UnavailableError

T = TypeVar("T")
Progress = Callable[[float], None]
_Pipe = Any  # a Connection, or on Windows a PipeConnection, which has no public base in common with it
_POLL_S = 0.05
_ALIGNMENT_BYTES = 16


class ProcessPool:
    """Processes are started when needed, and reused. A task is a picklable callable."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.faulty = False  # from the death of a process until another has answered
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()
        self._closed = False
        self._long = ThreadPoolExecutor(size, "compute")
        self._brief = ThreadPoolExecutor(1, "answer")  # so that no open request queues behind a design

    def compute(self, task: Callable[..., T], check: Callable[[], None], progress: Progress | None = None) -> T:
        """Run long work. `check` is called often, and raises to have it killed. `progress` is passed on by name."""
        future = self._long.submit(self._run, task, check, progress, keep=True)
        try:
            while not (future.running() or future.done()):
                check()
                wait([future], _POLL_S)
        finally:
            future.cancel()
        return future.result()

    def answer(self, task: Callable[[], T], *, keep: bool = True, within_s: float = math.inf) -> T:
        """Run work that a request is waiting for. Without `keep` the process ends, which frees all its memory."""

        def run() -> T:
            deadline = time.monotonic() + within_s

            def check() -> None:
                if time.monotonic() > deadline:
                    raise RefusedError(f"It was given up after {within_s:g} s. A file may be damaged: export it again.")

            return self._run(task, check, None, keep)

        return self._brief.submit(run).result()

    def stop(self) -> None:
        """Give up all work, also what requests wait for."""
        self._closed = True

    def close(self) -> None:
        self.stop()
        self._long.shutdown()
        self._brief.shutdown()
        while self._idle:
            self._idle.pop().end()

    def _run(self, task: Callable[..., T], check: Callable[[], None], progress: Progress | None, keep: bool) -> T:
        self._require_open()
        worker, reusable = self._take(), False
        try:
            _send(worker.pipe, (task, progress is not None))
            while True:
                check()
                self._require_open()
                if not worker.pipe.poll(_POLL_S):
                    continue
                kind, value = _receive(worker.pipe)
                if kind != "progress":
                    break
                if progress:
                    progress(value)
            reusable, self.faulty = keep, False
        except (EOFError, OSError):
            self.faulty = True
            raise UnavailableError("The worker process died, perhaps for lack of memory. Try again.") from None
        finally:
            with self._lock:
                if reusable and len(self._idle) < self.size:
                    self._idle.append(worker)
                else:
                    worker.end()
        if kind == "error":
            raise value
        result: T = value
        return result

    def _require_open(self) -> None:
        if self._closed:
            raise UnavailableError(STOPPING)

    def _take(self) -> "_Worker":
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.process.is_alive():
                    return worker
                worker.end()
            return _Worker()


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), name="fewphoton-worker", daemon=True)
        self.process.start()
        theirs.close()

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _send(pipe: _Pipe, message: object) -> None:
    """Arrays follow the pickle one by one, since inside it a large library would be held twice at each end."""
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
    pipe.send((pickled, [array.raw().nbytes for array in arrays]))
    for array in arrays:
        pipe.send_bytes(array.raw())


def _receive(pipe: _Pipe) -> Any:
    """The arrays share one block, which goes back to the system afterwards as many small ones would not."""
    pickled, sizes = pipe.recv()
    starts = np.cumsum([0, *(size + -size % _ALIGNMENT_BYTES for size in sizes)])
    block = np.empty(starts[-1], np.uint8)
    arrays = [block[start : start + size].data for start, size in zip(starts, sizes, strict=False)]
    for array in arrays:
        pipe.recv_bytes_into(array)
    return pickle.loads(pickled, buffers=arrays)


def _serve(pipe: _Pipe) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process of a terminal; the service decides
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        while True:
            _send(pipe, _outcome(pipe, *_receive(pipe)))
    except (EOFError, OSError):
        return  # the service has gone


def _outcome(pipe: _Pipe, task: Callable[..., Any], reports: bool) -> tuple[str, Any]:
    reported_at = 0.0

    def progress(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at > _POLL_S:
            reported_at = time.monotonic()
            _send(pipe, ("progress", float(share)))

    try:
        with threadpool_limits(1):
            return "result", task(progress=progress) if reports else task()
    except Exception as error:
        error.add_note(traceback.format_exc())  # a traceback does not survive pickling
        return "error", error


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
