"""The event loop of an async workflow, which hears from the engine and gives each task a scope."""

import asyncio
import selectors
import sys
from collections.abc import Coroutine
from typing import Any

from ._errors import invalid
from ._loops import cancel_tasks
from ._runner import Runner, Suspended, current

# A workflow that only ever yields still hears of its steps after this many turns of its loop.
_MOST_TURNS = 1_000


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


class Loop(asyncio.SelectorEventLoop):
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
