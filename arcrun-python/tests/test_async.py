import asyncio
import contextlib

import arcrun
import fastapi
import httpx
import pytest


def test_concurrent_branches_keep_their_own_results_through_a_replay(app):
    calls = []

    @app.step
    async def work(item: int) -> int:
        calls.append(item)
        await asyncio.sleep(0.05 if item == 1 else 0)
        return 10 * item

    async def branch(item):
        return await work(await work(item))

    @app.workflow
    async def both() -> list:
        results = await asyncio.gather(branch(1), branch(2), work(3), work(4))
        return results + await asyncio.gather(
            arcrun.ask_async("A?"), arcrun.map_async(work, [5]), arcrun.ask_async("B?")
        )

    paused = app.run(both, id="x")
    assert sorted(pause.prompt for pause in paused.pauses) == ["A?", "B?"]
    for pause in paused.pauses:
        done = app.resume("x", data=pause.prompt, pause=pause.pause_id)
    assert done.output == [100, 200, 30, 40, "A?", [50], "B?"]
    assert sorted(calls) == [1, 2, 3, 4, 5, 10, 20]
    assert {"both/branch[1]/work[1]", "both/work[1]"} < {row["path"] for row in app.trace("x")}


def test_a_workflow_that_is_slow_between_two_questions_does_not_pause_after_the_first(app):
    @app.workflow
    async def slow() -> None:
        first = asyncio.create_task(arcrun.ask_async("A?"))
        await asyncio.sleep(0.1)
        await asyncio.gather(first, arcrun.ask_async("B?"))

    assert len(app.run(slow).pauses) == 2


def test_a_time_out_and_a_cancelled_task_cancel_the_coroutine_of_a_step(app):
    async def main():
        started, cancelled = asyncio.Event(), asyncio.Queue()

        async def hang(name: str) -> None:
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.put_nowait(name)

        limited, endless = app.step(name="limited", timeout=0.5)(hang), app.step(hang)

        @app.step
        async def has_started() -> None:
            await started.wait()

        @app.workflow
        async def impatient() -> None:
            task = asyncio.create_task(endless("dropped"))
            await has_started()
            task.cancel()
            with pytest.raises(arcrun.StepFailed) as failed:
                await limited("timed out")
            assert failed.value.is_outcome_unknown

        (await app.run_async(impatient)).result()
        assert {await cancelled.get(), await cancelled.get()} == {"dropped", "timed out"}

    asyncio.run(main())


def test_a_blocking_call_on_the_shared_loop_does_not_wait_for_itself(app):
    @app.step
    async def one() -> int:
        return 1

    @app.workflow
    def plain() -> list[int]:
        return [*arcrun.map(two, [None]), asyncio.run(one())]

    @app.step
    async def two(_: None) -> int:
        return 2

    async def main():
        assert (await app.run_async(plain)).result() == app.run(plain).result() == [2, 1]

    asyncio.run(main())


def test_a_loop_that_closes_leaves_its_step_to_be_resumed(app):
    attempts = []

    @app.step
    async def work() -> int:
        attempts.append(arcrun.idempotency_key())
        if len(attempts) == 1:
            await asyncio.Event().wait()
        return 7

    @app.workflow
    async def job() -> int:
        return await work()

    async def main():
        await app.start_async(job, id="x")
        while not attempts:
            await asyncio.sleep(0.01)

    asyncio.run(main())
    assert app.run(job, id="x").result() == 7
    assert attempts[0] == attempts[1]


def test_steps_keep_their_paths_whatever_asyncio_starts_them_with(app):
    @app.step
    async def pay(item: int) -> int:
        return item

    async def helper(item):
        return await pay(item)

    @app.workflow
    async def w() -> None:
        for paid in asyncio.as_completed([pay(item) for item in range(8)]):
            await paid
        await asyncio.wait_for(helper(8), 60)
        with pytest.raises(arcrun.Error, match="create_task"):
            list(asyncio.as_completed([helper(9)]))

    app.run(w, id="x").result()
    paths = {row["input"]["item"]: row["path"] for row in app.trace("x")[2:]}
    assert paths == {0: "w/pay"} | {item: f"w/pay[{item}]" for item in range(1, 9)}


def test_a_blocking_wait_for_a_step_on_its_own_loop_is_refused(app):
    async def main():
        started, release = asyncio.Event(), asyncio.Event()

        @app.step
        async def hold(_: None) -> None:
            started.set()
            await release.wait()

        await app.start_async(app.workflow(name="w")(lambda: arcrun.map(hold, [None])), id="x")
        await started.wait()
        with pytest.raises(arcrun.Error, match="wait_async"):
            app.wait("x")
        release.set()
        (await app.wait_async("x")).result()

    asyncio.run(main())


def test_a_fastapi_app_shares_its_loop_with_steps_and_a_worker(app):
    @contextlib.asynccontextmanager
    async def lifespan(api):
        api.state.kitchen, api.state.loop = asyncio.Queue(), asyncio.get_running_loop()
        async with app:
            await app.worker_async(wait=False)
            yield

    api = fastapi.FastAPI(lifespan=lifespan)

    @app.step
    async def cook(dish: str) -> str:
        assert asyncio.get_running_loop() is api.state.loop
        return f"{await api.state.kitchen.get()} {dish}"

    @app.workflow
    async def order(dish: str) -> str:
        return await cook(dish) + await arcrun.wait_event_async("paid")

    @api.post("/orders/{dish}")
    async def place(dish: str):
        return (await app.start_async(order, {"dish": dish}, id=dish)).status

    @api.post("/ready")
    async def ready():
        api.state.kitchen.put_nowait("hot")
        await app.send_event_async("paid", ", paid")

    @api.get("/orders/{dish}")
    async def look(dish: str):
        return (await app.status_async(dish)).output

    async def main():
        client = httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://shop")
        async with lifespan(api), client:
            assert (await client.post("/orders/soup")).json() == "running"
            await client.post("/ready")
            while not (output := (await client.get("/orders/soup")).json()):
                await asyncio.sleep(0.01)
            return output

    assert asyncio.run(main()) == "hot soup, paid"
