"""Runs a workflow from the top, on a thread that it keeps until the engine lets go of it."""

import asyncio
import contextvars
import json
import selectors
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from . import _ending
from ._errors import StepFailed, invalid
from ._functions import DEFINED
from ._loops import cancel_tasks
from ._native import Run
from ._values import to_text

# A workflow that only ever yields still hears of its steps after this many turns of its loop.
_MOST_TURNS = 1_000


class Suspended(BaseException):
    """Unwinds a workflow that has paused, was cancelled, or goes on in another process."""


class Wanted(NamedTuple):
    """A step, as a workflow asks for it."""

    name: str
    request: dict[str, Any]
    decode: Callable[[Any], Any] = lambda data: data


class Runner:
    def __init__(self, run: Run) -> None:
        self.function = DEFINED[run.function]
        self.run, self._thread, self._is_over = run, threading.get_ident(), False
        self._results: dict[int, tuple[bool, str]] = {}
        self._awaited: dict[int, asyncio.Future[None]] = {}

    def perform(self, scope: int, wanted: Wanted) -> Any:
        return self._wait_for(self._reserve(scope, wanted), wanted)

    def perform_async(self, scope: int, wanted: Wanted) -> Coroutine[Any, Any, Any]:
        """The step gets its number now, since asyncio may start coroutines in any order."""
        return self._await(self._reserve(scope, wanted), wanted)

    def _wait_for(self, ticket: int, wanted: Wanted) -> Any:
        self.run.start(ticket)
        while ticket not in self._results:
            if not self.hear(None):
                raise Suspended
        return self._result(ticket, wanted)

    async def _await(self, ticket: int, wanted: Wanted) -> Any:
        loop = asyncio.get_running_loop()
        # A plain workflow may run a loop of its own, which would never hear from the engine.
        if self._is_over or not isinstance(loop, _Loop):
            return self._wait_for(ticket, wanted)
        self.run.start(ticket)
        self._awaited[ticket] = loop.create_future()
        try:
            await self._awaited[ticket]
        except asyncio.CancelledError:
            self.run.withdraw(ticket)
            raise
        finally:
            del self._awaited[ticket]
        return self._result(ticket, wanted)

    def awaits_a_step(self) -> bool:
        return bool(self._awaited) and not self._is_over

    def hear(self, seconds: float | None) -> bool:
        """Waits for results. With no time limit, the engine may take the workflow to be at rest. Says whether it goes on."""
        results = self.run.wait(seconds)
        self._is_over = results is None
        for ticket, has_succeeded, text in results or ():
            self._results[ticket] = has_succeeded, text
            if ticket in self._awaited and not self._awaited[ticket].done():
                self._awaited[ticket].set_result(None)
        return not self._is_over

    def _reserve(self, scope: int, wanted: Wanted) -> int:
        if self._is_over:
            raise Suspended
        if threading.get_ident() != self._thread:
            raise invalid(f"`{wanted.name}` was called on another thread than its workflow's", "use `arcrun.map`")
        try:
            return self.run.reserve(scope, wanted.name, to_text(wanted.request))
        except ValueError as error:
            raise ValueError(f"`{wanted.name}` cannot take its input: {error}") from None

    def _result(self, ticket: int, wanted: Wanted) -> Any:
        has_succeeded, text = self._results.pop(ticket)
        if not has_succeeded:
            raise StepFailed(**json.loads(text))
        return wanted.decode(json.loads(text))


#: The workflow that is running here, and the number of its scope.
current: contextvars.ContextVar[tuple[Runner, int] | None] = contextvars.ContextVar("arcrun workflow", default=None)


def run_workflow(run: Run) -> None:
    runner = Runner(run)
    function = runner.function
    try:
        arguments = function.arguments_of(json.loads(run.input))
    except Exception as error:
        return run.end(_ending.refused(str(error), has_run=False))
    current.set((runner, 0))
    try:
        value = function.code(**arguments)
        if function.is_async:
            value = _Loop(runner).run_to_end(value)
    except BaseException as error:
        return run.end(_ending.raised(error))
    run.end(_ending.returned(function, value))


class _Selector(selectors.DefaultSelector):
    """Asked whenever its loop has run all that was ready, which is how the engine learns that the workflow only waits."""

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner, self._turns = runner, 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self._turns = self._turns + 1 if timeout == 0 else 0
        if self._turns % _MOST_TURNS or not self._runner.awaits_a_step():
            return super().select(timeout)
        if not self._runner.hear(timeout):
            raise Suspended
        return super().select(0)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, runner: Runner) -> None:
        super().__init__(_Selector(runner))
        self._runner = runner

    def run_to_end(self, workflow: Coroutine[Any, Any, Any]) -> Any:
        try:
            return self.run_until_complete(asyncio.Task(workflow, loop=self))
        finally:
            self.run_until_complete(cancel_tasks())
            self.close()

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        """Gives each task a scope, since their steps may interleave in another order on a replay."""
        frame, within = getattr(coro, "cr_frame", None), current.get()
        is_one_step = frame is not None and frame.f_globals.get("__package__") == __package__
        callers = _asyncio_callers()
        # `wait_for` makes a task in some versions of Python only, and a step must keep its path across them.
        if within is None or is_one_step or "wait_for" in callers:
            return super().create_task(coro, **options)
        if callers & {"as_completed", "__init__"}:
            coro.close()
            message = "`asyncio.as_completed` starts coroutines in an order that a replay would not repeat"
            raise invalid(message, "give it tasks that `asyncio.create_task` has made, or use `asyncio.gather`")
        token = current.set((self._runner, self._runner.run.scope(within[1], getattr(coro, "__name__", "task"))))
        try:
            return super().create_task(coro, **options)
        finally:
            current.reset(token)


def _asyncio_callers() -> set[str]:
    """The functions of `asyncio.tasks` through which the caller's caller came."""
    frame, names = sys._getframe(2), set()
    while frame.f_back and frame.f_globals.get("__name__") == "asyncio.tasks":
        names.add(frame.f_code.co_name)
        frame = frame.f_back
    return names
