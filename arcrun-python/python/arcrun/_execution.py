"""An execution as its caller sees it."""

import dataclasses
import warnings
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

    def result(self) -> Any:
        """The output. If there is none, it raises an `Error` that says why, and what to do."""
        if refusal := vars(self).get("_refusal"):
            raise Error(refusal["code"], refusal["message"], self.next_actions)
        return self.output


E = TypeVar("E", bound=Execution)


def execution_of(kind: type[E], reply: Mapping[str, Any], functions: Mapping[str, Function], **more: Any) -> E:
    data = reply["data"]
    function, output = functions.get(data["workflow"]), data["output"]
    if function and function.is_workflow and not data["refusal"]:
        try:
            output = function.result.decode(output)
        except TypeError as error:
            warnings.warn(f"{error}; it is given as it was stored", stacklevel=1)
    for warning in data["warnings"]:
        if warning["code"] == "input_differs":
            warnings.warn(warning["message"], stacklevel=1)
    execution = kind(
        id=data["execution_id"],
        workflow=data["workflow"],
        status=data["status"],
        output=output,
        error=data.get("error"),
        pauses=[_of(Pause, pause) for pause in data["pauses"]],
        failures=[_of(Failure, failure) for failure in data["failures"]],
        warnings=data["warnings"],
        undone=data.get("undone", []),
        next_actions=reply["hints"],
        **more,
    )
    # It is no field, so that it stays out of whatever is made of the fields.
    vars(execution)["_refusal"] = data["refusal"]
    return execution


def _of(kind: type[T], data: Mapping[str, Any]) -> T:
    return kind(**{field.name: data[field.name] for field in dataclasses.fields(kind) if field.name in data})
