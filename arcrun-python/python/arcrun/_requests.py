"""A request to the engine, and the two methods that are made of each."""

import functools
import os
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from . import _steps, _threads
from ._engines import Engines
from ._errors import Error, invalid, unwrap
from ._functions import function_of
from ._values import to_plain, to_text

Workflow = Callable[..., Any] | os.PathLike[str] | str


class _App(Protocol):
    _engines: Engines


P = ParamSpec("P")
R = TypeVar("R")
A = TypeVar("A", bound=_App)


class Request(Generic[R]):
    def __init__(self, operation: str, read: Callable[[dict[str, Any]], R], **arguments: Any) -> None:
        try:
            self.text = to_text({operation: arguments})
            self.text.encode()
        except ValueError as error:
            raise invalid(f"the request is not JSON: {error}", "send only finite numbers and valid text") from None
        self._read = read
        self._awaited_id = arguments.get("id") if operation in ("run", "resume", "retry", "wait") else None

    def send(self, app: _App) -> R:
        with app._engines.loops.blocking():
            try:
                replied = _threads.request(app._engines.current(), self.text)
                return self._read(unwrap(replied.wait(self._check_for_deadlock)))
            except KeyboardInterrupt:
                for replied in app._engines.stop():
                    replied.wait()
                raise

    def _check_for_deadlock(self) -> None:
        if self._awaited_id in _steps.executions_of_this_thread():
            message = f"execution `{self._awaited_id}` has an async step on the event loop that this call holds up"
            raise Error("conflict", message, ["await the call's twin on that loop, such as `app.wait_async`"])

    async def send_async(self, app: _App) -> R:
        app._engines.loops.share()
        return self._read(unwrap(await _threads.request(app._engines.current(), self.text).wait_async()))


def twins(
    describe: Callable[Concatenate[A, P], Request[R]],
) -> tuple[Callable[Concatenate[A, P], R], Callable[Concatenate[A, P], Coroutine[Any, Any, R]]]:
    def blocking(app: A, /, *positional: P.args, **named: P.kwargs) -> R:
        return describe(app, *positional, **named).send(app)

    async def awaitable(app: A, /, *positional: P.args, **named: P.kwargs) -> R:
        return await describe(app, *positional, **named).send_async(app)

    for twin, suffix in [(blocking, ""), (awaitable, "_async")]:
        functools.update_wrapper(twin, describe).__name__ = describe.__name__.lstrip("_") + suffix
        twin.__qualname__ = f"App.{twin.__name__}"
    return blocking, awaitable


def source_of(workflow: Workflow) -> dict[str, str]:
    if isinstance(workflow, os.PathLike):
        return _read_source(os.fspath(workflow))
    if not isinstance(workflow, str):
        function = function_of(workflow)
        if not function.is_workflow:
            raise invalid(f"`{function.name}` is a step", "call it from a function that has `@app.workflow`")
        return {"function": function.name}
    if "\n" in workflow or "{" in workflow:
        return {"yaml": workflow}
    # A workflow's name has neither dots nor slashes.
    return _read_source(workflow) if set(workflow) & set("./\\") else {"name": workflow}


def _read_source(path: str) -> dict[str, str]:
    path = os.path.join(path, "workflow.yaml") if os.path.isdir(path) else path
    try:
        with open(path, encoding="utf-8-sig") as file:
            return {"yaml": file.read()}
    except (OSError, UnicodeError) as error:
        raise Error("not_found", f"`{path}` cannot be read: {error}", ["name a YAML file in UTF-8"]) from None


def input_of(workflow: Workflow, given: Any) -> Any:
    if not callable(workflow) or not isinstance(given, Mapping):
        return plain("the input", given)
    try:
        return function_of(workflow).input_of_run(given)
    except TypeError as error:
        raise invalid(str(error), "give a mapping of the workflow's arguments") from None


def plain(what: str, value: Any) -> Any:
    try:
        return to_plain(what, value)
    except TypeError as error:
        raise invalid(str(error), "give a value that JSON can hold") from None
