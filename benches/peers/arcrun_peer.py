"""arcrun for Python, on SQLite. Arguments: chain|fanout COUNT FILE. Prints the seconds."""

import contextlib
import sys
import time

import arcrun

workload, count, file = sys.argv[1], int(sys.argv[2]), sys.argv[3]
app = arcrun.App(file)


@app.step
def add_one(state: dict[str, int]) -> dict[str, int]:
    return {"count": state["count"] + 1}


@app.workflow
def chain(count: int) -> int:
    state = {"count": 0}
    for _ in range(count):
        state = add_one(state)
    return state["count"]


@app.workflow
def fan_out(count: int) -> int:
    outputs = arcrun.map(add_one, [{"count": item} for item in range(count)], concurrency=256)
    return sum(output["count"] for output in outputs)


# The other engines open their stores before the clock starts too.
with contextlib.suppress(arcrun.Error):
    app.status("none")

start = time.perf_counter()
output = app.run(chain if workload == "chain" else fan_out, {"count": count}).result()
assert output == (count if workload == "chain" else count * (count + 1) // 2)
print(time.perf_counter() - start)
