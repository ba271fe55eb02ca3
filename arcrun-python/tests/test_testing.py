import datetime

import arcrun
import pytest
from arcrun.testing import After, InTurn, simulate

app = arcrun.App("memory:")


@app.step(retry={"attempts": 2, "delay": "1h"})
def charge(cents: int) -> bytes:
    raise NotImplementedError


@app.step
def label(order: str) -> str:
    return order.upper()


@app.workflow
def checkout(order: str) -> tuple[str, bytes]:
    with arcrun.scope(order):
        receipt = charge(900)
    try:
        arcrun.ask("Ship it?", expires_in="3d")
    except arcrun.StepFailed:
        return "expired", receipt
    arcrun.sleep(datetime.timedelta(days=30))
    return label(order) + arcrun.wait_event("parcel"), receipt


def test_mocks_answers_and_real_steps_on_virtual_time():
    answers = {"ask": After("2d", True), "wait_event": "!"}
    run = simulate(app, checkout, {"order": "o"}, mocks={charge: b"\xff"}, answers=answers, real=[label])
    assert (run.result(), run.elapsed) == (("O!", b"\xff"), datetime.timedelta(days=32))
    assert run.steps["checkout/o/charge"]["input"] == {"cents": 900}


def test_a_mock_may_fail_and_a_question_may_expire():
    run = simulate(app, checkout, {"order": "o"}, mocks={charge: InTurn(OSError("busy"), b"")})
    assert (run.output, run.steps["checkout/o/charge"]["attempts"]) == (("expired", b""), 2)
    run = simulate(app, checkout, {"order": "o"}, mocks={charge: arcrun.PermanentError("declined")})
    assert run.status == "failed" and "PermanentError: declined" in run.error


def test_a_step_with_no_mock_fails_the_test():
    with pytest.raises(AssertionError, match="`checkout/o/charge` calls `charge`"):
        simulate(app, checkout, {"order": "o"})
