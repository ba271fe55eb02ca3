"""Python values as JSON and back, by their type hints."""

import dataclasses
import json
import sys
import warnings
from collections.abc import Collection
from datetime import timedelta
from typing import Any

import msgspec

Duration = str | float | timedelta

to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def duration(given: Duration) -> str:
    """As the engine reads it. A number is in seconds."""
    if isinstance(given, str):
        return given
    return f"{round((given.total_seconds() if isinstance(given, timedelta) else given) * 1000)}ms"


def to_plain(what: str, value: Any) -> Any:
    try:
        plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_dump)
        return plain if plain == value else _sort_sets(value, plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"{what} is not JSON: {error}") from None


class Hinted:
    """A parameter or a result. `what` names it in messages."""

    def __init__(self, what: str, hint: Any) -> None:
        self._what, self._hint = what, hint
        self.schema = _schema_of(hint)

    def encode(self, value: Any, *, may_be_json: bool = False) -> Any:
        """With `may_be_json`, a value that is JSON already stands for what its hint makes of it."""
        try:
            plain = json.loads(to_text(to_plain(self._what, value)).encode())
        except ValueError as error:
            raise TypeError(f"{self._what} is not JSON: {error}") from None
        if not (may_be_json and plain == value) and self.decode(plain) != value:
            advice = "give it a type hint that says what it holds"
            warnings.warn(f"{self._what} changes on its way through JSON; {advice}", stacklevel=1)
        return plain

    def decode(self, plain: Any) -> Any:
        try:
            return msgspec.convert(plain, self._hint, str_keys=True, dec_hook=_load)
        except msgspec.ValidationError as error:
            raise TypeError(f"{self._what} does not fit its type hint: {error}") from None


def _sort_sets(value: Any, plain: Any) -> Any:
    """The order of a set differs between processes, and a step must get the same input in each."""
    if hasattr(value, "get_secret_value"):
        raise TypeError("it holds a secret, which must not be stored; have the step read that by itself")
    if _is_model(type(value)):
        value = value.model_dump(by_alias=False, round_trip=True)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not isinstance(plain, (dict, list, tuple)) or not isinstance(value, Collection) or len(value) != len(plain):
        return plain
    if isinstance(plain, dict):
        return dict(zip(plain, map(_sort_sets, value.values(), plain.values()))) if isinstance(value, dict) else plain
    items = list(map(_sort_sets, value, plain))
    return sorted(items, key=to_text) if isinstance(value, (set, frozenset)) else items


def _is_model(kind: Any) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)


def _dump(value: Any) -> Any:
    if _is_model(type(value)):
        return value.model_dump(mode="json", by_alias=False, round_trip=True)
    raise TypeError(f"it holds a `{type(value).__name__}`; use plain values, dataclasses or pydantic models")


def _load(kind: Any, plain: Any) -> Any:
    return kind.model_validate_json(to_text(plain), by_name=True) if _is_model(kind) else plain


def _schema_of(hint: Any) -> dict[str, Any]:
    def of_model(kind: Any) -> dict[str, Any]:
        if kind is object:
            return {"description": "Any value"}
        if not _is_model(kind):
            raise TypeError(f"a `{kind.__name__}` is not JSON")
        return _inlined(kind.model_json_schema(by_alias=False))

    return _inlined(msgspec.json.schema(hint, schema_hook=of_model))


def _inlined(schema: dict[str, Any]) -> dict[str, Any]:
    """Without references, so that it can stand inside another schema. A type that holds itself is open from there on."""
    definitions = schema.pop("$defs", {})

    def inline(part: Any, within: tuple[str, ...]) -> Any:
        if isinstance(part, list):
            return [inline(item, within) for item in part]
        if not isinstance(part, dict):
            return part
        if isinstance(part.get("$ref"), str):
            name = part["$ref"].rpartition("/")[2]
            return {} if name in within else inline(definitions[name], (*within, name))
        return {key: inline(value, within) for key, value in part.items()}

    return dict(inline(schema, ()))
