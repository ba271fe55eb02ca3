"""A step or a workflow as it was defined, and the contract that its type hints make."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ._errors import invalid
from ._values import Hinted

if TYPE_CHECKING:
    from ._engines import Engines

#: By the number that the engine knows each by.
DEFINED: dict[int, "Function"] = {}


class Function:
    def __init__(
        self, code: Callable[..., Any], app: "Engines", name: str | None, contract: dict[str, Any], undo: str | None
    ) -> None:
        self.code, self.app, self.undo = code, app, undo
        #: What the decorator gave.
        self.decorated = code
        self.name: str = name or getattr(code, "__name__", "")
        self.policy: dict[str, Any] = contract["policy"]
        self.is_workflow: bool = contract["is_workflow"]
        self.is_async = inspect.iscoroutinefunction(code)
        self.signature = inspect.signature(code)
        self._contract = contract
        if not self.name.replace("-", "_").isidentifier():
            raise invalid(f"`{self.name}` cannot be a name", "give a `name=` of letters, digits, `_` and `-`")
        for parameter in self.signature.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                message = f"`{self.name}` takes `{parameter.name}` by position, and arguments are stored by name"
                raise invalid(message, "make it an ordinary parameter, such as one that takes a list")
        kinds = {parameter.kind: parameter.name for parameter in self.signature.parameters.values()}
        self._rest = kinds.get(inspect.Parameter.VAR_KEYWORD)
        DEFINED[id(self)] = self

    @functools.cached_property
    def _hinted(self) -> dict[str, Hinted]:
        """Read late, since a hint may name a class that is defined further down."""
        hinted, name = {}, "return"
        try:
            hints = typing.get_type_hints(self.code, include_extras=True)
            for name in [*self.signature.parameters, "return"]:
                what = "the result" if name == "return" else f"the argument `{name}`"
                hinted[name] = Hinted(f"{what} of `{self.name}`", hints.get(name, Any))
        except (NameError, TypeError) as error:
            advice = "use plain types, dataclasses or pydantic models, defined at the top level of a module"
            raise invalid(f"a type hint of `{self.name}` cannot be used: {error}", advice) from None
        return hinted

    @property
    def result(self) -> Hinted:
        return self._hinted["return"]

    def described(self) -> dict[str, Any]:
        named = {name: each for name, each in self.signature.parameters.items() if name != self._rest}
        input_schema = {
            "type": "object",
            "properties": {name: self._hinted[name].schema for name in named},
            "required": [name for name, parameter in named.items() if parameter.default is parameter.empty],
            "additionalProperties": self._rest is not None,
        }
        contract = {
            "id": self.name,
            # Apart from that of a built-in component of the same name, which any worker would have.
            "version": f"py{self._contract['version']}",
            "effect": self._contract["effect"],
            "description": (inspect.getdoc(self.code) or "").partition("\n")[0],
            "input_schema": input_schema,
            "output_schema": self.result.schema,
        }
        return {"number": id(self), "contract": contract, "policy": self.policy, "is_workflow": self.is_workflow}

    def input_of(self, /, *positional: Any, **named: Any) -> dict[str, Any]:
        """Defaults are left out, so a new parameter that has one changes no stored input."""
        arguments = self.signature.bind(*positional, **named).arguments
        arguments = arguments.pop(self._rest or "", {}) | arguments
        return {name: self._parameter(name).encode(value) for name, value in arguments.items()}

    def input_of_run(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._parameter(name).encode(value, may_be_json=True) for name, value in arguments.items()}

    def as_undo(self) -> str:
        try:
            self.signature.bind(input=None, output=None)
        except TypeError:
            raise invalid(f"`{self.name}` cannot be an undo", "give it the parameters `input` and `output`") from None
        return self.name

    def arguments_of(self, stored: Any, *, is_undo: bool = False) -> dict[str, Any]:
        # A workflow that is a node with no parameters gets the data of the node before it.
        if not self.signature.parameters:
            return {}
        if not isinstance(stored, dict):
            raise TypeError(f"the input of `{self.name}` is not a mapping of its arguments")
        # A step whose outcome is unknown has no output, whatever the hint of its undo says.
        absent = {"output": None} if is_undo and stored.get("output") is None else {}
        return {name: self._parameter(name).decode(stored[name]) for name in stored if name not in absent} | absent

    def _parameter(self, name: str) -> Hinted:
        known = name if name in self.signature.parameters else self._rest
        if known is None:
            taken = ", ".join(f"`{each}`" for each in self.signature.parameters) or "none"
            raise TypeError(f"`{self.name}` has no parameter `{name}`; it has {taken}")
        return self._hinted[known]


def function_of(decorated: object) -> Function:
    found = getattr(decorated, "__arcrun__", None)
    if not isinstance(found, Function):
        name = getattr(decorated, "__name__", decorated)
        raise invalid(f"`{name}` is neither a step nor a workflow", "put `@app.step` or `@app.workflow` above it")
    return found
