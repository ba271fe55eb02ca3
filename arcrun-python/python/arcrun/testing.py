"""Runs a workflow in a test: with mocked steps, scripted answers and virtual time, and without storing anything."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from ._app import App
from ._errors import failure_of
from ._execution import Execution, execution_of
from ._functions import function_of
from ._requests import Request, Workflow, input_of, plain, source_of
from ._values import Duration, duration

__all__ = ["After", "InTurn", "Simulation", "simulate"]

_Script = Mapping[Any, Any]


@dataclasses.dataclass(frozen=True)
class After:
    """A reply that comes after this much virtual time."""

    delay: Duration
    reply: Any = None


class InTurn:
    """A reply for each time that a step is called or asked. The last repeats."""

    def __init__(self, *replies: Any) -> None:
        self.replies = replies


@dataclasses.dataclass(frozen=True)
class Simulation(Execution):
    """How the execution went."""

    #: The rows of its trace, by path.
    steps: dict[str, dict[str, Any]]
    #: The virtual time that it took.
    elapsed: timedelta


def simulate(
    app: App,
    workflow: Workflow,
    input: Any = None,
    *,
    mocks: _Script | None = None,
    answers: _Script | None = None,
    real: Iterable[Callable[..., Any]] = (),
    now: datetime | None = None,
) -> Simulation:
    """Runs a workflow, and fails the test if it calls a step that has no mock and is neither `real` nor pure.

    `mocks` are replies for steps, and `answers` for questions and events. A key is a step, a name or a path. A reply is a
    value, an exception, an `After` or an `InTurn`.
    """
    __tracebackhide__ = True
    test = {
        "name": "simulation",
        "input": input_of(workflow, {} if input is None else input),
        "now": now and now.astimezone().isoformat(),
        "mocks": _script(mocks or {}),
        "answers": _script(answers or {}),
    }
    components = [function_of(step).name for step in real]
    reply = Request("simulate", dict, workflow=source_of(workflow), test=test, real=components).send(app)
    data = reply["data"]
    if data["problems"]:
        raise AssertionError("\n".join(data["problems"]))
    steps, elapsed = {row["path"]: row for row in data["steps"]}, timedelta(milliseconds=data["elapsed_ms"])
    return execution_of(Simulation, reply, app._engines.functions, steps=steps, elapsed=elapsed)


def _script(replies: _Script) -> dict[str, list[dict[str, Any]]]:
    return {
        key if isinstance(key, str) else function_of(key).name: [
            _mock(each) for each in (reply.replies if isinstance(reply, InTurn) else [reply])
        ]
        for key, reply in replies.items()
    }


def _mock(reply: Any) -> dict[str, Any]:
    if isinstance(reply, After):
        return _mock(reply.reply) | {"after": duration(reply.delay)}
    if isinstance(reply, BaseException):
        failure = failure_of(reply)
        marks = {"permanent": failure["is_permanent"], "outcome_unknown": failure["is_outcome_unknown"]}
        return {"error": failure["message"], **marks}
    return {"data": plain("a mock", reply)}
