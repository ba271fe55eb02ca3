"""The call of an async step, as a task of its app's event loop."""

import asyncio
import logging
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import _ending
from ._functions import Function
from ._native import Call
from ._steps import is_due_to_a_stop, tasks


class Task(asyncio.Task[str | None]):
    def __init__(
        self, call: Call, function: Function, arguments: dict[str, Any], end: Callable[[str | None], None]
    ) -> None:
        super().__init__(self._run(function, arguments))
        self.call, self.thread, self._function, self._end = call, threading.get_ident(), function, end
        # How often others than the engine have cancelled it, and not taken that back as a time-out does.
        self._cancels = 0
        tasks[call.id] = self
        self.add_done_callback(self._report)
        if call.is_cancelled():
            self.stop()

    def stop(self) -> None:
        super().cancel()

    def cancel(self, msg: Any = None) -> bool:
        self._cancels += 1
        return super().cancel(msg)

    if sys.version_info >= (3, 11):

        def uncancel(self) -> int:
            self._cancels -= 1
            return super().uncancel()

    async def _run(self, function: Function, arguments: dict[str, Any]) -> str | None:
        try:
            value = await function.code(**arguments)
        except BaseException as error:
            # A loop that closes cancels every task, and Ctrl-C lands in whichever runs. Neither is the step's failure.
            if isinstance(error, KeyboardInterrupt) or (self._cancels > 0 and not isinstance(error, Exception)):
                raise
            return None if is_due_to_a_stop(function, error) else _ending.raised(error)
        return _ending.returned(function, value)

    def _report(self, _: object) -> None:
        del tasks[self.call.id]
        has_ended = not self.cancelled() and self.exception() is None
        self._end(self.result() if has_ended else None)
        if not has_ended and not self.call.is_cancelled():
            if not self._function.app.stopped.is_set():
                message = "the worker stops, since the event loop of `%s` has closed; close the app before its loop"
                logging.getLogger("arcrun").warning(message, self.call.place[1])
            self._function.app.stop()
