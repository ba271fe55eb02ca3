"""The stock binary and its console, and the server that an app can be, on the executions of Python workflows."""

import arcrun
import httpx
import pytest
from conftest import until


@pytest.fixture
def refund(app):
    is_down = [True]

    @app.step
    def pay(cents: int) -> str:
        if is_down and is_down.pop():
            raise ConnectionError("the bank is down")
        return f"paid {cents}"

    @app.workflow
    def refund(cents: int) -> str:
        return pay(cents) if arcrun.ask("Refund?") else "declined"

    return refund


def test_the_binary_starts_answers_traces_and_retries_what_a_worker_runs(app, refund, cli):
    app.worker(wait=False)
    assert cli("run", "refund", "--input", '{"cents": "7"}', status=2)["error_code"] == "validation_failed"
    assert cli("run", "refund", "--id", "x", "--input", '{"cents": 7}', status=3)["pauses"][0]["prompt"] == "Refund?"
    assert "the bank is down" in cli("resume", "x", "--data", "true", status=1)["human_message"]
    assert "Traceback" in cli("trace", "x")["steps"][-1]["detail"]
    assert cli("retry", "x")["output"] == app.status("x").output == "paid 7"


def test_the_binary_answers_and_retries_with_no_worker_and_the_next_run_goes_on(app, refund, cli):
    def run():
        return app.run(refund, {"cents": 7}, id="x")

    assert run().status == "paused"
    cli("resume", "x", "--data", "true", status=3)
    assert "takes effect once a worker or its own program runs it" in app.status("x").next_actions[0]
    assert run().status == "failed"
    assert cli("retry", "x")["status"] == "running"
    assert run().output == "paid 7"


def test_an_app_serves_its_workflows_and_the_console(app, refund):
    url, key = app.serve("127.0.0.1:0", wait=False), app.create_key("full")
    with httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"}, trust_env=False) as client:
        started = client.post("/execute", json={"name": "refund", "input": {"cents": 7}, "execution_id": "x"})
        assert started.json()["data"]["status"] == "paused"
        client.post("/executions/x/resume", json={"data": False})
        until(lambda: app.status("x").output == "declined")
        assert client.get("/ui", follow_redirects=True).headers["content-type"].startswith("text/html")
        with pytest.raises(arcrun.Error, match="after the worker has started"):
            app.step(name="late")(lambda: None)
        app.close()
        with pytest.raises(httpx.TransportError):
            client.get("/health")
