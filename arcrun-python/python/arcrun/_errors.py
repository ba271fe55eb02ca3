"""Exceptions, and how one becomes the failure of a step."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

# The engine keeps the start of a longer detail, and a traceback says most at its end.
_TRACEBACK_CHARS = 4_000


class Error(Exception):
    """Something that arcrun refused or could not do. Its text ends with what to do next."""

    def __init__(
        self, code: str, message: str, next_actions: Sequence[str] = (), diagnostics: Sequence[dict[str, Any]] = ()
    ) -> None:
        super().__init__(code, message, next_actions, diagnostics)
        self.code = code
        self.message = message
        self.next_actions = list(next_actions)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        found = [f"line {each['line']}: {each['message']}; {each['fix']}" for each in self.diagnostics]
        return "\n  ".join([self.message, *found, *(f"next: {action}" for action in self.next_actions)])


class StepFailed(Error):
    """Raised in a workflow by a step whose attempts have all failed. It is the same on the first run and on a replay."""

    def __init__(self, path: str, error: str, detail: str | None = None, is_outcome_unknown: bool = False) -> None:
        super().__init__("step_failed", error if error.startswith(f"`{path}/") else f"`{path}` failed: {error}")
        self.args = (path, error, detail, is_outcome_unknown)
        self.path = path
        self.error = error
        #: For a Python step, its traceback.
        self.detail = detail
        #: Whether the step may have had its effect all the same, as after a time-out.
        self.is_outcome_unknown = is_outcome_unknown

    @property
    def type(self) -> str | None:
        """The name of the class that a Python step raised, such as `ValueError`."""
        named = re.match(r"(?:`[^`]+` failed: )?(\w+)(?:: |$)", self.error)
        return named[1] if named and (self.detail or named[1][0].isupper()) else None


class PermanentError(Exception):
    """Raise it, or a subclass, in a step that another attempt could not mend."""


def invalid(message: str, next_action: str) -> Error:
    return Error("validation_failed", message, [next_action])


def unwrap(reply: dict[str, Any]) -> dict[str, Any]:
    """Raises the engine's reply if it is an error."""
    if reply["ok"]:
        return reply
    diagnostics = reply["detail"].get("diagnostics", ())
    raise Error(reply["error_code"], reply["human_message"], reply["next_actions"], diagnostics)


def failure_of(error: BaseException) -> dict[str, Any]:
    if isinstance(error, StepFailed):
        return {"message": str(error), "detail": error.detail, "is_permanent": False, "is_outcome_unknown": False}
    import traceback

    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if os.path.dirname(frame.filename) != os.path.dirname(__file__)]
    return {
        "message": _printable(f"{type(error).__name__}: {shown}".removesuffix(": ")),
        "detail": _printable("".join(shown.format()))[-_TRACEBACK_CHARS:],
        "is_permanent": isinstance(error, PermanentError),
        "is_outcome_unknown": any(isinstance(cause, (TimeoutError, ConnectionError)) for cause in causes(error)),
    }


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
