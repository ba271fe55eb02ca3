"""Makes the calls of steps that the engine asks for."""

import asyncio
import contextvars
import json
import threading
from collections.abc import Callable
from typing import Any

from . import _ending
from ._errors import invalid
from ._functions import DEFINED, Function
from ._native import Call

_current: contextvars.ContextVar[Call] = contextvars.ContextVar("arcrun step")
_lock = threading.Lock()
# Nothing can stop a thread. So while the call of a step is under way, its next attempt and its undo wait here.
_waiting: dict[tuple[int, str, str], list[Call]] = {}
_tasks: dict[int, "_Task"] = {}


def idempotency_key() -> str:
    """The key of the running step. It stays the same across attempts and crashes, so a service can tell a repeat."""
    call = _current.get(None)
    if call is None:
        raise invalid("only a step that a workflow runs has an idempotency key", "run it with `app.run`")
    return call.idempotency_key()


def is_cancelled() -> bool:
    """Whether the running step has timed out or was stopped. Its result is then ignored, so a long step should return."""
    call = _current.get(None)
    return call is not None and call.is_cancelled()


def make(call: Call) -> None:
    execution_id, path = call.place
    place = (id(DEFINED[call.function].loops), execution_id, path.removesuffix("/undo"))
    with _lock:
        line = _waiting.setdefault(place, [])
        line.append(call)
        if len(line) > 1:
            return
    _begin(place, call)


def stop(call_id: int) -> None:
    task = _tasks.get(call_id)
    if task is not None and not task.get_loop().is_closed():
        task.get_loop().call_soon_threadsafe(task.stop)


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
        arguments = function.arguments_of(json.loads(call.input))
    except Exception as error:
        return end(_ending.refused(str(error), has_run=False))
    context.run(_current.set, call)
    if function.is_async:
        function.loops.current().call_soon_threadsafe(_Task, call, function, arguments, end, context=context)
        return
    try:
        value = context.run(lambda: function.code(**arguments))
    except BaseException as error:
        return end(_ending.raised(error))
    end(_ending.returned(function, value))


class _Task(asyncio.Task[str]):
    """The call of an async step."""

    def __init__(
        self, call: Call, function: Function, arguments: dict[str, Any], end: Callable[[str | None], None]
    ) -> None:
        super().__init__(self._run(function, arguments))
        self._call, self._function, self._end, self._is_interrupted = call, function, end, False
        _tasks[call.id] = self
        self.add_done_callback(self._report)
        if call.is_cancelled():
            self.stop()

    def stop(self) -> None:
        super().cancel()

    def cancel(self, msg: Any = None) -> bool:
        self._is_interrupted = True
        return super().cancel(msg)

    async def _run(self, function: Function, arguments: dict[str, Any]) -> str:
        try:
            value = await function.code(**arguments)
        except BaseException as error:
            # A loop that closes cancels every task, and Ctrl-C lands in whichever runs. Neither is the step's failure.
            if isinstance(error, KeyboardInterrupt) or (self._is_interrupted and not isinstance(error, Exception)):
                self._is_interrupted = True
                raise
            return _ending.raised(error)
        return _ending.returned(function, value)

    def _report(self, _: object) -> None:
        del _tasks[self._call.id]
        has_ended = not self.cancelled() and self.exception() is None
        self._end(self.result() if has_ended else None)
        if not has_ended and not self._call.is_cancelled():
            self._function.loops.on_closing()
