"""Makes the calls of steps that the engine asks for."""

import contextvars
import json
import os
import signal
import threading
import time
from typing import TYPE_CHECKING

from . import _ending
from ._errors import causes, invalid
from ._functions import DEFINED, Function
from ._native import Call
from ._runner import current as current_workflow

if TYPE_CHECKING:
    from ._async_steps import Task

_SIGNAL_SECONDS = 0.5

_current: contextvars.ContextVar[Call] = contextvars.ContextVar("arcrun step")
_lock = threading.Lock()
# Nothing can stop a thread. So while the call of a step is under way, its next attempt and its undo wait here.
_waiting: dict[tuple[int, str, str], list[Call]] = {}
tasks: dict[int, "Task"] = {}


def idempotency_key() -> str:
    """The key of the running step. It stays the same across attempts and crashes, so a service can tell a repeat.

    A plain call of a step, outside any workflow, gets a new key each time.
    """
    if current_workflow.get():
        raise invalid("a workflow has no idempotency key", "ask for it in the step that has the effect")
    call = _current.get(None)
    return call.idempotency_key() if call else os.urandom(16).hex()


def is_cancelled() -> bool:
    """Whether the running step has timed out or was stopped. Its result is then ignored, so a long step should return."""
    call = _current.get(None)
    return call is not None and call.is_cancelled()


def make(call: Call) -> None:
    execution_id, path = call.place
    place = (id(DEFINED[call.function].app), execution_id, path.removesuffix("/undo"))
    with _lock:
        line = _waiting.setdefault(place, [])
        line.append(call)
        if len(line) > 1:
            return
    _begin(place, call)


def stop(call_id: int) -> None:
    task = tasks.get(call_id)
    if task is not None and not task.get_loop().is_closed():
        task.get_loop().call_soon_threadsafe(task.stop)


def executions_of_this_thread() -> set[str]:
    """Those with an async step that only this thread's loop can finish."""
    return {task.call.place[0] for task in list(tasks.values()) if task.thread == threading.get_ident()}


def is_due_to_a_stop(function: Function, error: BaseException) -> bool:
    """What fails because the program is ending has not failed. The step then runs again when it is resumed."""
    import subprocess

    is_exiting = getattr(threading, "_SHUTTING_DOWN", False)
    if is_exiting and any(isinstance(cause, RuntimeError) and "shutdown" in str(cause) for cause in causes(error)):
        function.app.stop()
    # Ctrl-C also ends a step's child process, maybe before this one has noticed.
    by_signal = [code for number in (signal.SIGINT, signal.SIGTERM) for code in (-number, 128 + number)]
    if any(
        isinstance(cause, subprocess.CalledProcessError) and cause.returncode in by_signal for cause in causes(error)
    ):
        time.sleep(_SIGNAL_SECONDS)
    return function.app.is_stopping()


def _begin(place: tuple[int, str, str], call: Call) -> None:
    def end(ending: str | None) -> None:
        with _lock:
            del _waiting[place][0]
            following = _waiting[place][:1] or _waiting.pop(place)
        if ending is not None:
            call.end(ending)
        for next_call in following:
            threading.Thread(target=_begin, args=[place, next_call], name="arcrun", daemon=True).start()

    if call.is_cancelled():
        return end(None)
    function, context = DEFINED[call.function], contextvars.Context()
    try:
        arguments = function.arguments_of(json.loads(call.input), is_undo=call.place[1].endswith("/undo"))
    except Exception as error:
        return end(_ending.refused(str(error), has_run=False))
    context.run(_current.set, call)
    if function.is_async:
        from ._async_steps import Task

        function.app.loops.current().call_soon_threadsafe(Task, call, function, arguments, end, context=context)
        return
    try:
        value = context.run(lambda: function.code(**arguments))
    except BaseException as error:
        return end(None if is_due_to_a_stop(function, error) else _ending.raised(error))
    end(_ending.returned(function, value))
