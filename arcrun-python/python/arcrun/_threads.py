"""The threads that do what the engine asks of Python. No thread of the engine ever waits for the GIL."""

import contextvars
import json
import os
import threading

from . import _native, _steps
from ._errors import Error
from ._replies import Replied
from ._runner import run_workflow

_IDLE_SECONDS = 10.0

_lock = threading.Lock()
_idle = 0
_requests: dict[int, Replied] = {}
# The process in which the engine's threads run.
_pid: int | None = None


def is_forked() -> bool:
    return _pid not in (None, os.getpid())


def start() -> None:
    global _pid
    if is_forked():
        raise Error(
            "conflict",
            "this process is a fork of one that has used arcrun, and has neither its threads nor its locks on the store",
            ["use the app only after the fork, or start processes with `multiprocessing.get_context('spawn')`"],
        )
    with _lock:
        if _pid is None:
            _pid = os.getpid()
            _add_thread()


def request(engine: _native.Engine, text: str) -> Replied:
    replied = Replied()
    _requests[id(replied)] = replied
    engine.request(id(replied), text)
    return replied


def _add_thread() -> None:
    global _idle
    try:
        threading.Thread(target=_work, name="arcrun", daemon=True).start()
        _idle += 1
    except RuntimeError:
        # The system has no more threads, or the interpreter is closing. The job then waits for one that is busy.
        pass


def _work() -> None:
    """One thread is always idle, so a step that blocks holds up no other."""
    global _idle
    while True:
        job = _native.next_job(_IDLE_SECONDS)
        with _lock:
            if job is None and _idle == 1:
                continue
            _idle -= 1
            if job is None:
                return
            if _idle == 0:
                _add_thread()
        _do(job)
        with _lock:
            _idle += 1


def _do(job: _native.Call | _native.Run | _native.Stop | _native.Reply | _native.Log) -> None:
    match job:
        case _native.Call():
            _steps.make(job)
        case _native.Run():
            contextvars.Context().run(run_workflow, job)
        case _native.Stop():
            _steps.stop(job.call)
        case _native.Reply():
            _requests.pop(job.ticket).set(json.loads(job.text))
        case _native.Log():
            import logging

            logging.getLogger("arcrun").warning("%s", job.line)
