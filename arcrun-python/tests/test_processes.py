"""Real programs that are killed, interrupted, forked, or end with work in flight."""

import collections
import signal
import subprocess
import sys

import pytest
from conftest import notes, output_of, until

FAN_OUT = """
    @app.step
    def square(number: int) -> int:
        note(number, arcrun.idempotency_key())
        time.sleep(0.005)
        return number * number

    @app.workflow
    def squares() -> int:
        return sum(arcrun.map(square, range(600), concurrency=8))

    print(app.run(squares, id="x").result())
"""


def test_sigkill_in_a_fan_out_repeats_only_the_steps_in_flight(program):
    for calls in (100, 300):
        process = program(FAN_OUT)
        until(lambda calls=calls: len(notes()) >= calls)
        process.kill()
        process.wait()
    assert output_of(program(FAN_OUT)) == str(sum(number * number for number in range(600)))
    assert len(set(notes())) == 600, "a repeat has the key of the first call"
    assert len(notes()) <= 600 + 2 * 8


HANGS_ONCE = """
    @app.step
    def first() -> None:
        note("first")

    @app.step
    def plain() -> None:
        note("second")
        time.sleep(0 if os.path.exists("go") else 600)

    @app.step
    async def awaited() -> None:
        note("second")
        await asyncio.sleep(0 if os.path.exists("go") else 600)

    @app.workflow
    async def job(is_async: bool) -> str:
        first()
        await awaited() if is_async else plain()
        return "done"
"""


@pytest.mark.parametrize(
    "main",
    [
        'print(app.run(job, {"is_async": False}, id="x").result())',
        'print(asyncio.run(app.run_async(job, {"is_async": True}, id="x")).result())',
    ],
)
def test_ctrl_c_leaves_the_execution_resumable(program, app, folder, main):
    code = f"{HANGS_ONCE}\n    {main}"
    process = program(code)
    until(lambda: "second" in notes())
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    assert app.status("x").status == "running"
    (folder / "go").touch()
    assert output_of(program(code)) == "done"
    assert notes() == ["first", "second", "second"]


def test_a_program_that_ends_with_work_in_flight_exits_quietly_and_leaves_it_resumable(program, folder):
    start = """
    for kind in (False, True):
        app.start(job, {"is_async": kind}, id=str(kind))
    while not os.path.exists("notes") or open("notes").read().count("second") < 2:
        time.sleep(0.01)
    """
    process = program(HANGS_ONCE + start)
    assert output_of(process) == ""
    (folder / "go").touch()
    assert (
        output_of(program(HANGS_ONCE + '    print(app.resume("False").output, app.resume("True").output)'))
        == "done done"
    )
    assert collections.Counter(notes()) == {"first": 2, "second": 4}


@pytest.mark.parametrize(
    ("work", "main"),
    [
        ('subprocess.run(["sh", "-c", "kill -INT $PPID $$"], check=True)', 'app.run(job, id="x")'),
        ("time.sleep(0.3) or asyncio.run(asyncio.to_thread(int))", 'app.start(job, id="x"); time.sleep(0.1)'),
    ],
)
def test_a_step_that_fails_because_the_program_is_ending_has_not_failed(program, app, work, main):
    code = f"""
        import subprocess

        @app.step
        def work() -> None:
            {work}

        @app.workflow
        def job() -> None:
            work()

        {main}
    """
    program(code).wait(60)
    assert app.status("x").status == "running"


def test_a_fork_after_use_gets_a_clear_error_and_one_before_use_works(program):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        @app.workflow
        def hello() -> str:
            return "hello"

        def in_a_child():
            sys.stdout.flush()
            if os.fork() == 0:
                try:
                    print(app.run(hello).output)
                except arcrun.Error as error:
                    print(error.message.partition(",")[0], "spawn" in str(error))
                sys.exit()
            assert os.wait()[1] == 0

        in_a_child()
        app.run(hello)
        in_a_child()
        print(app.run(hello).output)
    """
    assert output_of(program(code)).splitlines() == [
        "hello",
        "this process is a fork of one that has used arcrun True",
        "hello",
    ]


def test_sigterm_lets_a_worker_finish_its_step_and_hand_the_rest_over(program, app):
    code = """
        @app.step
        def slow(number: int) -> None:
            note(number)
            time.sleep(0.5)

        @app.workflow
        def job() -> None:
            for number in range(3):
                slow(number)

        app.start(job, id="x", detached=True)
        app.worker()
    """
    first = program(code)
    until(notes)
    first.terminate()
    assert output_of(first) == ""
    program(code)
    until(lambda: app.status("x").status == "succeeded")
    assert notes() == ["0", "1", "2"]


def test_a_program_with_no_async_code_does_not_import_asyncio():
    code = """if True:
        import sys, arcrun
        app = arcrun.App("runs.db")

        @app.step
        def step() -> int:
            return 1

        @app.workflow
        def job() -> int:
            return step()

        print(app.run(job).result(), "asyncio" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "1 False\n"
