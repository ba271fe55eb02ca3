"""The engines of an app: built at first use, and stopped when it closes or the interpreter exits."""

import atexit
import inspect
import threading
from collections.abc import Mapping
from typing import Any

from . import _native, _threads
from ._errors import Error, invalid
from ._functions import Function
from ._loops import Loops
from ._replies import Replied
from ._values import to_text

_SHUT_DOWN = to_text("shut_down")

_open: set["Engines"] = set()


class Engines:
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self.functions: dict[str, Function] = {}
        self.loops = Loops()
        #: Set while no worker runs.
        self.stopped = threading.Event()
        self.stopped.set()
        self._url, self._options = url, options
        self._store: _native.Store | None = None
        self._current: _native.Engine | None = None
        # An engine's components are fixed, so a later definition takes a new one. The old one finishes its work.
        self._all: list[_native.Engine] = []
        self._stopping: list[Replied] = []
        self._lock = threading.RLock()

    def define(self, function: Function) -> None:
        with self._lock:
            known = self.functions.get(function.name)
            if known and not _is_redefinition(known, function):
                message = f"`{_origin(known)}` and `{_origin(function)}` are both named `{function.name}`"
                raise invalid(message, "give one of them another `name=`")
            if not self.stopped.is_set():
                raise invalid(f"`{function.name}` is defined after the worker has started", "define it before that")
            self.functions[function.name], self._current = function, None

    def current(self) -> _native.Engine:
        _threads.start()
        with self._lock:
            return self._current or self._build({})

    def start_worker(self, options: Mapping[str, Any]) -> _native.Engine:
        _threads.start()
        with self._lock:
            if not self.stopped.is_set():
                raise Error("conflict", "this app has a worker already", ["stop that one with `app.close()`"])
            engine = self._build(options)
            self.stopped = threading.Event()
            return engine

    def stop(self) -> list[Replied]:
        """Begins to stop every engine. The next use builds another."""
        if _threads.is_forked():
            return []
        with self._lock:
            unfinished = [replied for replied in self._stopping if not replied.is_done()]
            self._stopping = unfinished + [_threads.request(engine, _SHUT_DOWN) for engine in self._all]
            self._all, self._current = [], None
            # A store in memory is all that there is of its executions.
            if self._url != "memory:":
                self._store = None
            self.stopped.set()
            return self._stopping

    def is_stopping(self) -> bool:
        return not all(replied.is_done() for replied in self._stopping)

    def _build(self, more: Mapping[str, Any]) -> _native.Engine:
        # Until those that are stopping have let go of their executions, a new engine could only look on.
        for replied in self._stopping:
            replied.wait()
        functions = [function.described() for function in self.functions.values()]
        self._store = self._store or _native.Store(self._url)
        self._current = _native.Engine(self._store, to_text({**self._options, **more, "functions": functions}))
        self._all.append(self._current)
        _open.add(self)
        return self._current


def _origin(function: Function) -> str:
    return f"{function.code.__module__}.{getattr(function.code, '__qualname__', function.name)}"


def _is_redefinition(known: Function, new: Function) -> bool:
    """As in a notebook. A factory makes several functions of one piece of code, and those differ."""
    before, now = (getattr(inspect.unwrap(function.code), "__code__", None) for function in (known, new))
    return _origin(known) == _origin(new) and before is not now


@atexit.register
def _stop_all() -> None:
    for replied in [replied for engines in list(_open) for replied in engines.stop()]:
        replied.wait()
