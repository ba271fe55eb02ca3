"""DBOS. Arguments: chain|fanout|many COUNT STORE, which is a SQLite file or PostgreSQL's URL. Prints the seconds.

On SQLite it gets a write-ahead log and one connection, which is faster than its defaults.
"""

import asyncio
import os
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dbos import DBOS

workload, count, store = sys.argv[1], int(sys.argv[2]), sys.argv[3]


class Connection(sqlite3.Connection):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute("PRAGMA journal_mode=WAL")


@DBOS.step()
def add_one(state: dict[str, int]) -> dict[str, int]:
    return {"count": state["count"] + 1}


@DBOS.step()
async def add_one_async(state: dict[str, int]) -> dict[str, int]:
    return {"count": state["count"] + 1}


@DBOS.workflow()
def chain(length: int) -> int:
    state = {"count": 0}
    for _ in range(length):
        state = add_one(state)
    return state["count"]


@DBOS.workflow()
async def fan_out(items: int) -> int:
    outputs = await asyncio.gather(*(add_one_async({"count": item}) for item in range(items)))
    return sum(output["count"] for output in outputs)


on_sqlite = {
    "system_database_url": f"sqlite:///{store}",
    "db_engine_kwargs": {"connect_args": {"factory": Connection}},
    "sys_db_pool_size": 1,
    "max_executor_threads": 4,
}
database = {"system_database_url": store.replace("postgres://", "postgresql://")} if "://" in store else on_sqlite
DBOS(config={"name": "peer", "application_version": "1", "enable_otlp": False, "log_level": "ERROR", **database})
DBOS.launch()

start = time.perf_counter()
if workload == "many":
    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(chain, [5] * count)) == [5] * count
elif workload == "chain":
    assert chain(count) == count
else:
    assert asyncio.run(fan_out(count)) == count * (count + 1) // 2
print(time.perf_counter() - start, flush=True)
os._exit(0)  # Its pollers are slow to stop.
