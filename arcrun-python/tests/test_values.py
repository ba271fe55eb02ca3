import dataclasses
import datetime
import decimal
import enum
import typing

import arcrun
import pydantic
import pytest


class Size(enum.Enum):
    SMALL = "s"


@dataclasses.dataclass
class Line:
    sku: str
    size: Size
    parts: list["Line"] = dataclasses.field(default_factory=list)


class Address(pydantic.BaseModel):
    city: str = pydantic.Field(alias="City")
    floor: int = 0


class Customer(pydantic.BaseModel):
    addresses: list[Address]
    since: datetime.date


class Totals(typing.TypedDict):
    net: decimal.Decimal


def echoing(app, hint):
    """A workflow that passes a value through a step, a pause and a replay."""

    def echo(value):
        return value

    def through(value):
        value = step(value)
        arcrun.ask("Again?")
        return value

    echo.__annotations__ = through.__annotations__ = {"value": hint, "return": hint}
    step = app.step(echo)
    return app.workflow(through)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (bytes, bytes(range(256))),
        (int, 2**80 + 1),
        (float, 0.1 + 0.2),
        (str, "\0 知識 {{input}} \U0001f375"),
        (list[Line], [Line("a", Size.SMALL, [Line("b", Size.SMALL)])]),
        (Customer | None, Customer(addresses=[Address(City="Oslo")], since=datetime.date(2020, 1, 2))),
        (dict[int, tuple[str, frozenset[str]]], {2: ("b", frozenset("xyz")), 1: ("a", frozenset())}),
        (Totals, {"net": decimal.Decimal("0.10")}),
        (datetime.datetime, datetime.datetime(2020, 1, 2, 3, 4, 5, 6, datetime.timezone.utc)),
        (typing.Any, {"success": False, "data": None, "pending": True, "z": 1, "a": 2}),
        (None, None),
    ],
)
def test_a_value_comes_back_as_its_hint_says(app, hint, value):
    assert app.run(echoing(app, hint), {"value": value}, id="x").status == "paused"
    output = app.resume("x", data=1).result()
    assert output == value and type(output) is type(value)
    assert not isinstance(value, dict) or hint is not typing.Any or list(output) == list(value)


@pytest.mark.parametrize(
    ("value", "words"), [(float("nan"), "not JSON"), (object(), "`object`"), ("\ud800", "not JSON")]
)
def test_a_result_that_json_cannot_hold_fails_its_step_once(app, value, words):
    calls = []
    step = app.step(name="give", retry=3)(lambda: calls.append(1) or value)
    failed = app.run(app.workflow(name="w")(lambda: step()))
    assert "the result of `give`" in failed.error and words in failed.error and calls == [1]


def test_a_value_that_changes_for_want_of_a_hint_warns(app):
    step = app.step(name="give")(lambda: b"bytes")
    with pytest.warns(UserWarning, match="the result of `give` changes"):
        app.run(app.workflow(name="w")(lambda: step()))


def test_a_result_that_does_not_fit_its_hint_is_reused_once_the_hint_is_mended(app):
    calls = []

    def define(hint):
        def count():
            calls.append(1)
            return "seven"

        count.__annotations__ = {"return": hint}
        step = app.step(count)
        return app.workflow(name="w")(lambda: step())

    assert "does not fit its type hint: Expected `int`, got `str`" in app.run(define(int), id="x").error
    define(str)
    assert (app.retry("x").output, calls) == ("seven", [1])


def test_a_hint_that_is_no_json_is_refused_by_name(app):
    @app.step
    def save(connection: complex) -> None: ...

    with pytest.raises(arcrun.Error, match="`save` cannot be used: a `complex`"):
        app.status("x")
