"""Runs a workflow from the top, on a thread that it keeps until the engine lets go of it."""

import contextvars
import json
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _ending
from ._errors import StepFailed, invalid
from ._functions import DEFINED
from ._native import Run
from ._values import to_text

if TYPE_CHECKING:
    import asyncio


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
        import asyncio

        from ._async_workflows import Loop

        loop = asyncio.get_running_loop()
        # A plain workflow may run a loop of its own, which would never hear from the engine.
        if self._is_over or not isinstance(loop, Loop):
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
            from ._async_workflows import Loop

            value = Loop(runner).run_to_end(value)
    except BaseException as error:
        return run.end(_ending.raised(error))
    run.end(_ending.returned(function, value))
