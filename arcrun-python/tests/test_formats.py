"""A durable function that a release stored goes on. With `KEEP_STORES=FOLDER`, this writes the sample of a new format."""

import os
import shutil

import arcrun
from conftest import PROJECT


def define(app, calls):
    @app.step
    def release(input: dict, output: bytes) -> None:
        calls.append(output)

    @app.step(undo=release)
    def reserve(item: str) -> bytes:
        calls.append(item)
        return item.encode()

    @app.step
    def refuse() -> None:
        calls.append("refuse")
        raise KeyError("no")

    @app.workflow
    def order(items: list[str]) -> str:
        held = arcrun.map(reserve, items)
        arcrun.sleep(0.001)
        try:
            refuse()
        except arcrun.StepFailed as failed:
            with arcrun.scope("approval"):
                raise RuntimeError(held, failed.type, arcrun.ask("Sure?")) from None

    return order


def test_stores_of_today_and_of_every_release_go_on(cli, monkeypatch):
    # A traceback would put the paths of this machine into the sample.
    monkeypatch.setattr("sys.tracebacklimit", 0, raising=False)
    with arcrun.App("runs.db") as app:
        assert app.run(define(app, []), {"items": ["tea", "cup"]}, id="x").status == "paused"
    cli("backup", "today.db")
    if kept := os.environ.get("KEEP_STORES"):
        cli("backup", PROJECT / kept / "python/runs.db")
    released = list(PROJECT.glob("arcrun-cli/tests/formats/*/python/runs.db"))
    assert released
    for number, sample in enumerate(["today.db", *released]):
        with arcrun.App(shutil.copy(sample, f"{number}.db")) as app:
            define(app, calls := [])
            assert "([b'tea', b'cup'], 'KeyError', 7)" in app.resume("x", data=7).error
            assert calls == [b"cup", b"tea"]
