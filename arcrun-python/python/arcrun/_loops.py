"""Which event loop runs the async steps of an app."""

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio


class Loops:
    """The loop that awaits the app, so that steps can use what belongs to it. While there is none, a loop of its own."""

    def __init__(self) -> None:
        self._shared: asyncio.AbstractEventLoop | None = None
        self._own: asyncio.AbstractEventLoop | None = None
        self._is_blocked = False
        self._lock = threading.Lock()

    def share(self) -> None:
        import asyncio

        if self._shared is None or not self._shared.is_running():
            self._shared = asyncio.get_running_loop()

    @contextlib.contextmanager
    def blocking(self) -> Iterator[None]:
        """For a call that holds up its thread. If that is the shared loop's, no step could run there."""
        is_shared = self._shared is not None and _is_running_here(self._shared)
        self._is_blocked |= is_shared
        try:
            yield
        finally:
            self._is_blocked &= not is_shared

    def current(self) -> "asyncio.AbstractEventLoop":
        import asyncio

        shared = self._shared
        if shared is not None and shared.is_running() and not self._is_blocked:
            return shared
        with self._lock:
            if self._own is None:
                self._own = asyncio.new_event_loop()
                threading.Thread(target=_run, args=[self._own], name="arcrun-loop", daemon=True).start()
            return self._own

    def close(self) -> None:
        with self._lock:
            own, self._own = self._own, None
        if own is not None:
            own.call_soon_threadsafe(own.stop)


def _is_running_here(loop: "asyncio.AbstractEventLoop") -> bool:
    import asyncio

    return loop is asyncio._get_running_loop()


def _run(loop: "asyncio.AbstractEventLoop") -> None:
    loop.run_forever()
    loop.run_until_complete(cancel_tasks())
    loop.close()


async def cancel_tasks() -> None:
    import asyncio

    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
