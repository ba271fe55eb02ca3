"""Durable workflows in your own process. Start at `App`."""

# A short program spends most of its time on imports, so asyncio, logging and the like are imported where they are used.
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
