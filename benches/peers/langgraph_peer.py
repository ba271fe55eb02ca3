"""LangGraph on SQLite, each step stored before the next. Arguments: chain|fanout|many COUNT FILE. Prints the seconds."""

import operator
import os
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
workload, count, file = sys.argv[1], int(sys.argv[2]), sys.argv[3]


class Counter(TypedDict):
    count: int


class Gathered(Counter):
    outputs: Annotated[list[Counter], operator.add]


def add_one(state: Counter) -> Counter:
    return {"count": state["count"] + 1}


def chain(length: int) -> Any:
    graph = StateGraph(Counter).add_node("add", add_one).add_edge(START, "add")
    return graph.add_conditional_edges("add", lambda state: "add" if state["count"] < length else END)


def fan_out() -> Any:
    graph = StateGraph(Gathered)
    graph.add_node("item", lambda state: {"outputs": [add_one(state)]})
    graph.add_node("join", lambda state: {"count": sum(output["count"] for output in state["outputs"])})
    graph.add_conditional_edges(START, lambda _: [Send("item", {"count": item}) for item in range(count)])
    return graph.add_edge("item", "join")


def run(name: int) -> int:
    config = {"configurable": {"thread_id": str(name)}, "recursion_limit": count + 10}
    return int(app.invoke({"count": 0}, config, durability="sync")["count"])


saver = SqliteSaver(sqlite3.connect(file, check_same_thread=False))
saver.setup()
app = (fan_out() if workload == "fanout" else chain(5 if workload == "many" else count)).compile(checkpointer=saver)

start = time.perf_counter()
if workload == "many":
    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(run, range(count))) == [5] * count
else:
    assert run(0) == (count if workload == "chain" else count * (count + 1) // 2)
print(time.perf_counter() - start)
