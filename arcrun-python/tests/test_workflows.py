import functools
import pathlib
import threading
import time

import arcrun
import pytest
from conftest import until


def test_a_workflow_pauses_goes_on_and_is_never_started_afresh(app):
    calls = []

    @app.step(retry=3, timeout="30s")
    def charge(order: str, cents: int) -> dict:
        calls.append(arcrun.idempotency_key())
        return {"order": order, "cents": cents}

    @app.step
    def notify(contact: str) -> str:
        calls.append(contact)
        return contact.upper()

    @app.workflow
    def checkout(order: str, contacts: list[str]) -> dict:
        receipt = charge(order, 900)
        if arcrun.ask("Ship it?", schema={"type": "boolean"}):
            receipt["told"] = arcrun.map(notify, contacts, concurrency=8)
        return receipt

    def run():
        return app.run(checkout, {"order": "o-17", "contacts": ["ada", "ben"]}, id="o-17")

    paused = run()
    assert (paused.status, [(pause.path, pause.prompt) for pause in paused.pauses]) == (
        "paused",
        [("checkout/ask", "Ship it?")],
    )
    with pytest.raises(arcrun.Error, match=r'is paused\n  next: answer with `app.resume\("o-17", data=…'):
        run().result()
    with pytest.raises(arcrun.Error, match="boolean"):
        app.resume("o-17", data="yes")
    expected = {"order": "o-17", "cents": 900, "told": ["ADA", "BEN"]}
    assert app.resume("o-17", data=True).output == run().result() == expected
    assert sorted(calls[1:]) == ["ada", "ben"]
    paths = [row["path"] for row in app.trace("o-17")]
    assert paths[2:] == ["checkout/charge", "checkout/ask", "checkout/notify[0]", "checkout/notify[1]"]
    assert notify("eve") == "EVE" and arcrun.map(notify, ["x"]) == ["X"]


def test_a_failure_is_raised_alike_on_a_replay_and_the_trace_has_its_traceback(app):
    attempts, seen = [], []

    @app.step(retry={"attempts": 2, "delay": "1ms"})
    def fetch() -> None:
        attempts.append(1)
        raise KeyError("price")

    @app.workflow
    def careful() -> None:
        try:
            fetch()
        except arcrun.StepFailed as failed:
            seen.append((failed.path, failed.type, failed.error, failed.detail, failed.is_outcome_unknown))
        arcrun.ask("Go on?")

    app.run(careful, id="x")
    assert app.resume("x", data=True).status == "succeeded"
    assert len(attempts) == 2 and seen[0] == seen[1]
    assert seen[0][:3] == ("careful/fetch", "KeyError", "KeyError: 'price'")
    row = app.trace("x")[2]
    assert 'in fetch\n    raise KeyError("price")' in row["detail"] and "_steps.py" not in row["detail"]


@pytest.mark.parametrize(
    ("error", "attempts", "keys"), [(arcrun.PermanentError, 1, 2), (ValueError, 2, 2), (TimeoutError, 2, 1)]
)
def test_the_kind_of_an_exception_decides_the_attempts_and_the_key_of_a_retry(app, error, attempts, keys):
    used, first = [], []

    @app.step
    def before() -> None:
        first.append(1)

    @app.step(retry={"attempts": 2, "delay": "1ms"})
    def pay() -> str:
        used.append(arcrun.idempotency_key())
        if len(used) <= attempts:
            raise error("no")
        return "paid"

    @app.workflow
    def order() -> str:
        before()
        return pay()

    failed = app.run(order, id="x")
    assert (failed.status, len(used)) == ("failed", attempts)
    assert failed.failures[0].error == f"`order/pay` failed: {error.__name__}: no"
    with pytest.raises(arcrun.Error, match=r'app.retry\("x"\)'):
        failed.result()
    assert (app.retry("x").output, len(set(used)), first) == ("paid", keys, [1])


def test_a_step_that_is_reached_with_another_input_fails_and_a_retry_runs_it(app):
    amounts = iter([1, 2, 2])

    @app.step
    def pay(amount: int) -> int:
        return amount

    @app.workflow
    def drifting() -> int:
        paid = pay(next(amounts))
        arcrun.ask("Fine?")
        return paid

    app.run(drifting, id="x")
    assert "nondeterministic" in app.resume("x", data=1).error
    assert app.retry("x").output == 2


def test_events_sleeps_components_inner_workflows_and_scopes(app):
    @app.workflow
    def parcel(number: int) -> str:
        return arcrun.wait_event(f"parcel-{number}")

    @app.workflow
    def deliver() -> list:
        arcrun.sleep(0.01)
        with pytest.raises(arcrun.StepFailed), arcrun.scope("late one"):
            arcrun.wait_event("never", timeout="1ms")
        return [arcrun.call("set", values={"a": "{{b}}"}), *arcrun.map(parcel, [1, 2], concurrency=2)]

    until(lambda: [pause.event for pause in app.run(deliver, id="x").pauses] == ["parcel-1", "parcel-2"])
    assert [app.send_event(f"parcel-{number}", "here")["waiting"] for number in (1, 2)] == [1, 1]
    assert app.resume("x").output == [{"a": "{{b}}"}, "here", "here"]


def test_a_cancel_undoes_steps_and_unwinds_the_workflow(app):
    events = []

    @app.step
    def release(input: dict, output: str) -> None:
        events.append((input, output))

    @app.step(undo=release)
    def reserve(item: str) -> str:
        return "held"

    @app.step
    def pack() -> None:
        events.append("packing")
        until(arcrun.is_cancelled)
        events.append("stopped")

    @app.workflow
    def order() -> None:
        try:
            reserve("tea")
            pack()
        finally:
            events.append("unwound")
            reserve("never")

    app.start(order, id="x")
    until(lambda: events)
    assert app.cancel("x").undone == ["order/reserve"]
    until(lambda: len(events) == 4)
    assert ({"item": "tea"}, "held") in events and {"stopped", "unwound"} < set(map(str, events))


def test_a_step_that_timed_out_never_overlaps_its_next_attempt(app):
    running, most, attempts = [], [], iter(range(1000))

    @app.step(timeout=0.2, retry={"attempts": 100, "delay": "1ms", "factor": 1})
    def slow() -> None:
        running.append(1)
        most.append(len(running))
        if next(attempts) == 0:
            until(arcrun.is_cancelled)
            time.sleep(0.3)
        running.pop()

    @app.workflow
    def impatient() -> None:
        slow()

    assert app.run(impatient).status == "succeeded"
    assert len(most) > 1 and set(most) == {1}


def test_a_result_is_stored_while_the_workflow_is_busy_with_other_things(app):
    release = threading.Event()

    @app.step
    def quick() -> None:
        pass

    @app.workflow
    def dawdling() -> None:
        quick()
        release.wait(60)

    app.start(dawdling, id="x")
    until(lambda: [row["status"] for row in app.trace("x")[2:]] == ["succeeded"])
    release.set()
    assert app.wait("x").status == "succeeded"


def test_threads_share_an_app_and_blocking_steps_run_at_once(app):
    everyone = threading.Barrier(8 * 5)

    @app.step
    def meet(number: int) -> int:
        everyone.wait(60)
        return number

    @app.workflow
    def gather(start: int) -> int:
        return sum(arcrun.map(meet, range(start, start + 5), concurrency=5))

    outputs = {}
    threads = [
        threading.Thread(target=lambda n=n: outputs.update({n: app.run(gather, {"start": n}).result()}))
        for n in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outputs == {n: 5 * n + 10 for n in range(8)}


def test_yaml_names_python_steps_is_checked_by_their_hints_and_takes_their_policy(app):
    attempts = []

    @app.step(retry={"attempts": 2, "delay": "1ms"})
    def double(number: int) -> dict[str, int]:
        attempts.append(number)
        if attempts.count(number) == 1:
            raise OSError("busy")
        return {"twice": 2 * number}

    def write(node):
        text = f"name: w\nflow: [input >> PIPE >> double]\nconfig:\n  double: {node}\noutput: '{{{{double.twice}}}}'"
        pathlib.Path("w.yaml").write_text(text, encoding="utf-8-sig")
        return pathlib.Path("w.yaml")

    with pytest.raises(arcrun.Error, match="numbr") as refused:
        app.run(write("{numbr: 1}"))
    assert refused.value.diagnostics[0]["line"] == 4
    assert app.run(write("{number: 3, policy: {retry: {attempts: 1}}}")).status == "failed"
    assert app.push(write("{number: '{{input.n}}'}"))["version"] == 1
    assert app.run("w", {"n": 21}).output == 42
    assert app.preview("w", {"n": 1})["steps"][-1]["input"] == {"number": 1}


def test_mistakes_are_refused_with_what_to_do(app):
    @app.workflow
    def add(a: int) -> int:
        return a

    for mistake, words in [
        (lambda: app.run(add, {"a": "1"}), "integer"),
        (lambda: app.run(add, {"b": 1}), "has no parameter `b`"),
        (lambda: app.run(print), "@app.workflow"),
        (lambda: app.run(pathlib.Path("absent.yaml")), "absent.yaml"),
        (lambda: app.status("absent"), "check the id"),
        (lambda: app.step(lambda: None), "name="),
        (lambda: app.step(name="add")(lambda: None), "both named `add`"),
        (lambda: app.step(name="many")(lambda *items: None), "by name"),
        (lambda: app.step(undo=add)(print), "`input` and `output`"),
        (lambda: [app.step(name="send")(lambda way=way: way) for way in ("mail", "sms")], "both named `send`"),
        (lambda: arcrun.ask("Outside?"), "app.run"),
        (lambda: arcrun.App("mysql://me:hunter2@db").status("x"), "postgres://"),
    ]:
        with pytest.raises(arcrun.Error, match=words) as refused:
            mistake()
        assert refused.value.next_actions and "hunter2" not in str(refused.value)
    app.step(name="hasty", timeout="soon")(lambda: None)
    with pytest.raises(arcrun.Error, match="`hasty` has a wrong policy"):
        app.run(add, {"a": 1})


def test_a_store_in_memory_outlives_a_later_definition():
    with arcrun.App("memory:") as app:
        first = app.workflow(name="first")(lambda: arcrun.ask("?"))
        app.run(first, id="x")
        assert app.run(app.workflow(name="second")(lambda: 2)).output == 2
        assert app.resume("x", data=1).output == 1


def test_an_undo_runs_for_a_step_that_was_called_by_name_and_has_no_output(app):
    undone = []

    @app.step
    def refund(input: dict, output: dict) -> None:
        undone.append((input, output))

    @app.step(undo=refund)
    def pay(cents: int) -> dict:
        raise TimeoutError(arcrun.idempotency_key())

    app.run(app.workflow(name="w")(lambda: arcrun.call("pay", cents=1)))
    assert undone == [({"cents": 1}, None)]
    with pytest.raises(TimeoutError):
        pay(1)


def test_a_step_that_would_not_be_the_one_that_runs_is_refused(app):
    @functools.cache
    @app.step
    def wrapped(item: int) -> None: ...

    foreign = arcrun.App("memory:").step(name="wrapped")(lambda: None)
    assert "another app" in app.run(app.workflow(name="a")(lambda: foreign())).error
    assert "skip a decorator" in app.run(app.workflow(name="b")(lambda: arcrun.map(wrapped, [1]))).error
