"""An execution as its caller sees it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from ._errors import Error
from ._functions import Function

T = TypeVar("T", "Pause", "Failure")


@dataclasses.dataclass(frozen=True)
class Pause:
    """A step that waits for an answer, an event or a callback."""

    pause_id: str
    path: str
    kind: str
    prompt: str | None = None
    schema: Any = None
    answer_by: str | None = None
    expires_at: str | None = None
    task_id: str | None = None
    event: str | None = None


@dataclasses.dataclass(frozen=True)
class Failure:
    """A step that failed, with nothing to handle that. The `detail` of a Python step is its traceback."""

    path: str
    error: str
    detail: str | None = None


@dataclasses.dataclass(frozen=True)
class Execution:
    """One run of a workflow."""

    id: str
    workflow: str
    status: Literal["running", "paused", "succeeded", "failed", "cancelled"]
    #: `None` unless it succeeded.
    output: Any
    error: str | None
    pauses: list[Pause]
    failures: list[Failure]
    #: Each has a `code` and a `message`.
    warnings: list[dict[str, str]]
    #: The paths of the steps that were undone.
    undone: list[str]
    next_actions: list[str]
    _refusal: Mapping[str, Any] | None = dataclasses.field(repr=False, compare=False)

    def result(self) -> Any:
        """The output. If there is none, it raises an `Error` that says why, and what to do."""
        if self._refusal:
            raise Error(self._refusal["code"], self._refusal["message"], self.next_actions)
        return self.output


def execution_of(reply: Mapping[str, Any], functions: Mapping[str, Function]) -> Execution:
    data = reply["data"]
    function = functions.get(data["workflow"])
    is_typed = function is not None and function.is_workflow and not data["refusal"]
    return Execution(
        id=data["execution_id"],
        workflow=data["workflow"],
        status=data["status"],
        output=function.result.decode(data["output"]) if function and is_typed else data["output"],
        error=data.get("error"),
        pauses=[_of(Pause, pause) for pause in data["pauses"]],
        failures=[_of(Failure, failure) for failure in data["failures"]],
        warnings=data["warnings"],
        undone=data.get("undone", []),
        next_actions=reply["hints"],
        _refusal=data["refusal"],
    )


def _of(kind: type[T], data: Mapping[str, Any]) -> T:
    return kind(**{field.name: data[field.name] for field in dataclasses.fields(kind) if field.name in data})
