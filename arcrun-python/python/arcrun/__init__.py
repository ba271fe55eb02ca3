"""Durable workflows in your own process. Start at `App`."""

# asyncio takes longer to import than all the rest, so only the code that async programs reach imports it.
from ._app import App
from ._errors import Error, PermanentError, StepFailed
from ._execution import Execution, Failure, Pause
from ._flow import (
    ask,
    ask_async,
    call,
    call_async,
    map,
    map_async,
    scope,
    sleep,
    sleep_async,
    wait_event,
    wait_event_async,
)
from ._steps import idempotency_key, is_cancelled

__all__ = [
    "App",
    "Error",
    "Execution",
    "Failure",
    "Pause",
    "PermanentError",
    "StepFailed",
    "ask",
    "ask_async",
    "call",
    "call_async",
    "idempotency_key",
    "is_cancelled",
    "map",
    "map_async",
    "scope",
    "sleep",
    "sleep_async",
    "wait_event",
    "wait_event_async",
]
