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


class Tagged(pydantic.BaseModel):
    tags: dict[str, set[str]] = pydantic.Field(serialization_alias="Tags")


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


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
    ("value", "words"),
    [(float("nan"), "not JSON"), (object(), "`object`"), ("\ud800", "not JSON"), (Login(password="x"), "a secret")],
)
def test_a_result_that_json_cannot_hold_fails_its_step_once(app, value, words):
    calls = []
    step = app.step(name="give", retry=3)(lambda: calls.append(1) or value)
    failed = app.run(app.workflow(name="w")(lambda: step()))
    assert "the result of `give`" in failed.error and words in failed.error and calls == [1]


@pytest.mark.parametrize(
    ("hint", "value"), [(typing.Any, b"bytes"), (dict, {"a": (1,)}), (Totals, {"net": 1, "tax": 2})]
)
def test_a_value_that_changes_for_want_of_a_hint_warns(app, hint, value):
    def give():
        return value

    give.__annotations__ = {"return": hint}
    step = app.step(give)
    with pytest.warns(UserWarning, match="the result of `give` changes"):
        app.run(app.workflow(name="w")(lambda: step() and None)).result()


def test_a_result_that_does_not_fit_its_hint_fails_its_step_so_that_a_retry_runs_it(app):
    results = iter([None, 7])

    @app.step
    def count() -> int:
        return next(results)

    failed = app.run(app.workflow(name="w")(lambda: count()), id="x")
    assert "does not fit its type hint: Expected `int`, got `null`" in failed.error
    assert app.retry("x").output == 7


def test_sets_are_stored_in_order_wherever_they_are(app):
    letters = set("zyxwvutsrq")
    app.run(echoing(app, list[Tagged]), {"value": [Tagged(tags={"a": letters})]}, id="x")
    assert app.trace("x")[2]["input"] == {"value": [{"tags": {"a": sorted(letters)}}]}


def test_an_id_that_is_run_with_another_input_warns(app):
    workflow = echoing(app, int)
    app.run(workflow, {"value": 1}, id="x")
    with pytest.warns(UserWarning, match="different input"):
        app.run(workflow, {"value": 2}, id="x")


def test_a_hint_that_is_no_json_is_refused_by_name(app):
    @app.step
    def save(connection: complex) -> None: ...

    with pytest.raises(arcrun.Error, match="`save` cannot be used: a `complex`"):
        app.status("x")
