"""The reply to a request, which threads and event loops can wait for. Nobody can cancel the request."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

# A wait with no time limit cannot be interrupted on every system.
_SIGNAL_SECONDS = 0.2


class Replied:
    def __init__(self) -> None:
        self._reply: dict[str, Any] = {}
        self._done = threading.Event()
        self._wakers: list[Callable[[], object]] = []

    def is_done(self) -> bool:
        return self._done.is_set()

    def set(self, reply: dict[str, Any]) -> None:
        self._reply = reply
        self._done.set()
        for wake in self._wakers:
            # Its loop may have closed.
            with contextlib.suppress(RuntimeError):
                wake()

    def wait(self, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
        while not self._done.wait(_SIGNAL_SECONDS):
            check()
        return self._reply

    async def wait_async(self) -> dict[str, Any]:
        import asyncio

        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        self._wakers.append(lambda: loop.call_soon_threadsafe(woken.set))
        if not self.is_done():
            await woken.wait()
        return self._reply
