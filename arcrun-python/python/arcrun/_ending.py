"""How the call of a step or a workflow ended, as the engine reads it."""

from typing import Any

from ._errors import failure_of
from ._functions import Function
from ._values import to_text


def returned(function: Function, value: Any) -> str:
    try:
        return to_text({"returned": function.result.encode(value)})
    except Exception as error:
        return refused(str(error), has_run=True)


def raised(error: BaseException) -> str:
    return to_text({"raised": failure_of(error)})


def refused(message: str, *, has_run: bool) -> str:
    """For a value that does not fit. A step that has run keeps its idempotency key for a retry."""
    return to_text(
        {"raised": {"message": message, "detail": None, "is_permanent": True, "is_outcome_unknown": has_run}}
    )
