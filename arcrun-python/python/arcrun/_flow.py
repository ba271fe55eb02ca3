"""What a workflow does its work with."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from typing import Any, Literal, ParamSpec, TypeVar, overload

from ._errors import invalid
from ._functions import Function, function_of
from ._runner import Runner, Wanted, current
from ._values import Duration, duration, to_plain

P = ParamSpec("P")
R = TypeVar("R")
Item = TypeVar("Item")


def durable(function: Function) -> Callable[..., Any]:
    """What a decorator gives: a step inside a workflow, and a plain call anywhere else."""

    def decorated(*positional: Any, **named: Any) -> Any:
        within = current.get()
        if within is None:
            return function.code(*positional, **named)
        request = _steps_of(function) | {"input": function.input_of(*positional, **named)}
        perform = within[0].perform_async if function.is_async else within[0].perform
        return perform(within[1], Wanted(function.name, {"call": request}, function.result.decode))

    function.decorated = functools.update_wrapper(decorated, function.code)
    vars(decorated)["__arcrun__"] = function
    if sys.version_info >= (3, 12) and function.is_async:
        inspect.markcoroutinefunction(decorated)
    return decorated


def _steps_of(function: Function) -> dict[str, Any]:
    workflow = _within("map")[0].function
    if function.app is not workflow.app:
        raise invalid(f"`{function.name}` belongs to another app than `{workflow.name}`", "define both on one app")
    return {"component": function.name, "policy": function.policy, "undo": function.undo}


def _within(what: str) -> tuple[Runner, int]:
    within = current.get()
    if within is None:
        raise invalid(f"`arcrun.{what}` works only in a workflow that an app runs", "run the workflow with `app.run`")
    return within


def _twins(describe: Callable[P, Wanted]) -> tuple[Callable[P, Any], Callable[P, Coroutine[Any, Any, Any]]]:
    name = describe.__name__.lstrip("_")

    def blocking(*positional: P.args, **named: P.kwargs) -> Any:
        runner, scope = _within(name)
        return runner.perform(scope, describe(*positional, **named))

    def awaitable(*positional: P.args, **named: P.kwargs) -> Coroutine[Any, Any, Any]:
        runner, scope = _within(f"{name}_async")
        return runner.perform_async(scope, describe(*positional, **named))

    for twin, suffix in [(blocking, ""), (awaitable, "_async")]:
        functools.update_wrapper(twin, describe).__name__ = twin.__qualname__ = name + suffix
    return blocking, awaitable


def _sleep(length: Duration, *, name: str = "sleep") -> Wanted:
    """Waits until a stored deadline. `length` is seconds, a `timedelta`, or text such as `"3d"`."""
    return Wanted(name, {"sleep": duration(length)})


def _wait_event(event: str, *, timeout: Duration | None = None, name: str = "wait_event") -> Wanted:
    """Waits for the event of this name, and gives its data. After `timeout` it raises `StepFailed`."""
    policy = {} if timeout is None else {"timeout": duration(timeout)}
    return Wanted(name, {"wait_event": {"event": event, "policy": policy}})


def _ask(
    prompt: str,
    *,
    schema: Mapping[str, Any] | None = None,
    answer_by: Literal["anyone", "human"] | None = None,
    expires_in: Duration | None = None,
    name: str = "ask",
) -> Wanted:
    """Pauses until somebody gives an answer that fits the JSON Schema. After `expires_in` it raises `StepFailed`."""
    expiry = None if expires_in is None else duration(expires_in)
    question = {"prompt": prompt, "schema": schema, "answer_by": answer_by, "expires_in": expiry}
    return Wanted(name, {"ask": {key: value for key, value in question.items() if value is not None}})


def _call(
    component: str,
    parameters: Mapping[str, Any] | None = None,
    /,
    *,
    policy: Mapping[str, Any] | None = None,
    **more: Any,
) -> Wanted:
    """Runs any component as a step, and gives its `data`. The parameters are values, and not templates."""
    given = to_plain(f"a parameter of `{component}`", {**(parameters or {}), **more})
    own = _within("call")[0].function.app.functions.get(component)
    request: dict[str, Any] = _steps_of(own) if own else {"component": component, "policy": {}}
    request |= {"input": given, "policy": {**request["policy"], **(policy or {})}}
    return Wanted(component if component.replace("-", "_").isidentifier() else "call", {"call": request})


sleep, sleep_async = _twins(_sleep)
wait_event, wait_event_async = _twins(_wait_event)
ask, ask_async = _twins(_ask)
call, call_async = _twins(_call)


def _each(step: object, items: Iterable[Any], concurrency: int) -> Wanted:
    function = function_of(step)
    if step is not function.decorated:
        raise invalid(f"`arcrun.map` would skip a decorator of `{function.name}`", "put `@app.step` above all others")
    if concurrency < 1:
        raise invalid(f"`concurrency` is {concurrency}", "give a whole number from 1")
    request = _steps_of(function) | {"input": [function.input_of(item) for item in items], "concurrency": concurrency}
    return Wanted(function.name, {"call": request}, lambda results: [function.result.decode(each) for each in results])


@overload
def map(step: Callable[[Item], Awaitable[R]], items: Iterable[Item], *, concurrency: int = 1) -> list[R]: ...
@overload
def map(step: Callable[[Item], R], items: Iterable[Item], *, concurrency: int = 1) -> list[R]: ...
def map(step: Callable[[Item], Any], items: Iterable[Item], *, concurrency: int = 1) -> Any:
    """Runs a step or a workflow for each item, and gives the results in order.

    If one fails, the others still run, and the first failure is then raised.
    """
    if current.get() is None and not function_of(step).is_async:
        return [step(item) for item in items]
    runner, scope = _within("map")
    return runner.perform(scope, _each(step, items, concurrency))


@overload
def map_async(
    step: Callable[[Item], Awaitable[R]], items: Iterable[Item], *, concurrency: int = 1
) -> Coroutine[Any, Any, list[R]]: ...
@overload
def map_async(
    step: Callable[[Item], R], items: Iterable[Item], *, concurrency: int = 1
) -> Coroutine[Any, Any, list[R]]: ...
def map_async(step: Callable[[Item], Any], items: Iterable[Item], *, concurrency: int = 1) -> Any:
    """Like `map`, for an async workflow."""

    async def plainly() -> list[Any]:
        return [await step(item) if function_of(step).is_async else step(item) for item in items]

    within = current.get()
    return within[0].perform_async(within[1], _each(step, items, concurrency)) if within else plainly()


@contextlib.contextmanager
def scope(name: str) -> Iterator[None]:
    """Gives the steps inside names of their own. Name it after a loop's item, and its answers stay with that item."""
    within = current.get()
    token = current.set(within and (within[0], within[0].run.scope(within[1], str(name))))
    try:
        yield
    finally:
        current.reset(token)
