"""The app: what a program defines its steps and workflows on, and runs them with."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

from ._engines import Engines
from ._errors import invalid
from ._execution import Execution, execution_of
from ._flow import durable
from ._functions import Function, function_of
from ._requests import Request, Workflow, input_of, plain, source_of, twins
from ._values import Duration, duration

if TYPE_CHECKING:
    from typing_extensions import Self

F = TypeVar("F", bound=Callable[..., Any])

_NO_DATA: Any = object()


class App:
    """Steps and workflows on one store, which is a SQLite file's path or any store's URL.

    The other options are those of the `arcrun` command. The store opens at first use. Threads may share an app, and each
    method that waits has a twin such as `run_async`.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        namespace: str | None = None,
        vars: Mapping[str, Any] | None = None,
        allow_dir: Iterable[str | os.PathLike[str]] = (),
        allow_net: Iterable[str] = (),
        allow_exec: Iterable[str] = (),
        public_url: str | None = None,
    ) -> None:
        options = {
            "namespace": namespace,
            "vars": plain("`vars`", dict(vars or {})),
            "allow_dir": [os.path.abspath(folder) for folder in _listed(allow_dir)],
            "allow_net": _listed(allow_net),
            "allow_exec": _listed(allow_exec),
            "public_url": public_url,
        }
        url = os.fspath(store)
        is_path = url not in ("", "memory:") and "://" not in url
        self._engines = Engines(os.path.abspath(url) if is_path else url, options)

    @overload
    def step(self, function: F, /) -> F: ...
    @overload
    def step(
        self,
        /,
        *,
        name: str | None = None,
        retry: int | Mapping[str, Any] | None = None,
        timeout: Duration | None = None,
        policy: Mapping[str, Any] | None = None,
        undo: Callable[..., Any] | None = None,
        effect: Literal["pure", "read", "write"] = "write",
        version: str = "1",
    ) -> Callable[[F], F]: ...
    def step(self, function: Any = None, /, **options: Any) -> Any:
        """Makes a function a step. A workflow saves its result, and YAML can name it as a component.

        `retry` is the number of attempts in all. `policy` takes any key of a node's. `undo` is a step that takes `input`
        and `output`. After a change of `version`, a retry runs the step again.
        """
        return self._decorate(function, False, **options)

    @overload
    def workflow(self, function: F, /) -> F: ...
    @overload
    def workflow(
        self,
        /,
        *,
        name: str | None = None,
        retry: int | Mapping[str, Any] | None = None,
        timeout: Duration | None = None,
        policy: Mapping[str, Any] | None = None,
    ) -> Callable[[F], F]: ...
    def workflow(self, function: Any = None, /, **options: Any) -> Any:
        """Makes a function a workflow. After a crash or a pause it runs again from the top, so do all effects in steps."""
        return self._decorate(function, True, **options)

    def _decorate(
        self,
        code: Callable[..., Any] | None,
        is_workflow: bool,
        *,
        name: str | None = None,
        retry: int | Mapping[str, Any] | None = None,
        timeout: Duration | None = None,
        policy: Mapping[str, Any] | None = None,
        undo: Callable[..., Any] | None = None,
        effect: str = "write",
        version: str = "1",
    ) -> Any:
        policy = dict(policy or {})
        if retry is not None:
            policy["retry"] = dict(retry) if isinstance(retry, Mapping) else {"attempts": retry}
        if timeout is not None:
            policy["timeout"] = duration(timeout)
        contract = {"policy": policy, "effect": effect, "version": version, "is_workflow": is_workflow}

        def decorate(code: Callable[..., Any]) -> Callable[..., Any]:
            function = Function(code, self._engines, name, contract, function_of(undo).as_undo() if undo else None)
            self._engines.define(function)
            return durable(function)

        return decorate if code is None else decorate(code)

    def _execution(self, operation: str, **arguments: Any) -> Request[Execution]:
        return Request(operation, lambda reply: execution_of(Execution, reply, self._engines.functions), **arguments)

    def _launch(self, workflow: Workflow, input: Any, id: str | None, labels: Mapping[str, str] | None) -> Any:
        given = input_of(workflow, {} if input is None else input)
        return {"workflow": source_of(workflow), "input": given, "id": id, "labels": dict(labels or {})}

    def _run(
        self, workflow: Workflow, input: Any = None, *, id: str | None = None, labels: Mapping[str, str] | None = None
    ) -> Request[Execution]:
        """Runs a workflow until it ends or pauses: a function, the `Path` of a YAML file, or a pushed one's name.

        With an `id` it starts that execution, goes on with it, or reports it. It never starts it afresh. An execution that
        fails raises nothing until you ask for its `result()`.
        """
        return self._execution("run", **self._launch(workflow, input, id, labels))

    def _start(
        self,
        workflow: Workflow,
        input: Any = None,
        *,
        id: str | None = None,
        labels: Mapping[str, str] | None = None,
        detached: bool = False,
    ) -> Request[Execution]:
        """Like `run`, but returns once the execution is stored. With `detached`, it is left to a worker."""
        return self._execution("start", **self._launch(workflow, input, id, labels), detached=detached)

    def _resume(
        self, id: str, data: Any = _NO_DATA, *, pause: str | None = None, fail: str | None = None, rerun: bool = False
    ) -> Request[Execution]:
        """Answers a pause with `data`, or fails its step, and goes on. With no answer it goes on after a crash or an event."""
        answers = [] if data is _NO_DATA else [plain("the answer", data)]
        return self._execution("resume", id=id, answers=answers, pause=pause, fail=fail, rerun=rerun)

    def _retry(self, id: str, *, workflow: Workflow | None = None, new_keys: bool = False) -> Request[Execution]:
        """Runs the steps of a finished execution that failed, are new or have another input. `workflow` is a fixed one."""
        return self._execution("retry", id=id, workflow=workflow and source_of(workflow), new_keys=new_keys)

    def _cancel(self, id: str) -> Request[Execution]:
        """Stops an execution, whichever process runs it, and undoes the steps that have an undo."""
        return self._execution("cancel", id=id)

    def _status(self, id: str) -> Request[Execution]:
        """An execution as it stands."""
        return self._execution("status", id=id)

    def _wait(self, id: str) -> Request[Execution]:
        """Waits until an execution ends or pauses, or nobody is left to run it."""
        return self._execution("wait", id=id)

    def _trace(self, id: str) -> Request[list[dict[str, Any]]]:
        """A row for each step, as in `arcrun trace --json`. The `detail` of a failed Python step is its traceback."""
        return Request("trace", lambda reply: list(reply["data"]), id=id)

    def _preview(self, workflow: Workflow, input: Any = None) -> Request[dict[str, Any]]:
        """What a run would do, as in `arcrun preview --json`. It runs only the steps whose effect is `pure`."""
        return Request("preview", lambda reply: dict(reply["data"]), **self._launch(workflow, input, None, None))

    def _send_event(self, name: str, data: Any = None, *, id: str | None = None) -> Request[dict[str, Any]]:
        """Stores an event. Workers wake the executions that wait for it, and any other takes it when it is next run."""
        return Request("send_event", lambda reply: dict(reply["data"]), name=name, data=plain("`data`", data), id=id)

    def _push(self, workflow: os.PathLike[str] | str) -> Request[dict[str, Any]]:
        """Stores a YAML workflow under its name, so that schedules, webhooks and other workflows can start it."""
        yaml = source_of(workflow).get("yaml")
        if yaml is None:
            raise invalid(
                "only YAML can be pushed", "give the `Path` of a file; a worker offers its functions by itself"
            )
        return Request("push", lambda reply: dict(reply["data"]), yaml=yaml)

    def _create_key(self, scope: Literal["trigger", "read", "agent", "full"], label: str = "") -> Request[str]:
        """Makes a key for the routes and the console of `serve`. It cannot be read again."""
        return Request("create_key", lambda reply: cast(str, reply["data"]), scope=scope, label=label)

    run, run_async = twins(_run)
    start, start_async = twins(_start)
    resume, resume_async = twins(_resume)
    retry, retry_async = twins(_retry)
    cancel, cancel_async = twins(_cancel)
    status, status_async = twins(_status)
    wait, wait_async = twins(_wait)
    trace, trace_async = twins(_trace)
    preview, preview_async = twins(_preview)
    send_event, send_event_async = twins(_send_event)
    push, push_async = twins(_push)
    create_key, create_key_async = twins(_create_key)

    def worker(self, *, concurrency: int = 64, grace: Duration = 10, wait: bool = True) -> None:
        """Runs schedules and the store's due executions, until Ctrl-C, SIGTERM or `close`. Without `wait` it returns at once.

        From then on, what this app starts goes to whichever worker is free. At the end, steps get `grace` to finish.
        """
        self._work(concurrency, grace, None, wait)

    async def worker_async(self, *, concurrency: int = 64, grace: Duration = 10, wait: bool = True) -> None:
        """Like `worker`. Cancelling it stops the worker."""
        await self._work_async(concurrency, grace, None, wait)

    def serve(
        self, listen: str = "127.0.0.1:8787", *, concurrency: int = 64, grace: Duration = 10, wait: bool = True
    ) -> str:
        """Like `worker`, with webhooks, the REST routes, MCP and the console. Gives the server's URL."""
        return self._work(concurrency, grace, listen, wait)

    async def serve_async(
        self, listen: str = "127.0.0.1:8787", *, concurrency: int = 64, grace: Duration = 10, wait: bool = True
    ) -> str:
        """Like `serve`. Cancelling it stops the server."""
        return await self._work_async(concurrency, grace, listen, wait)

    def _work(self, concurrency: int, grace: Duration, listen: str | None, wait: bool) -> str:
        worker = {"concurrency": concurrency, "grace": duration(grace), "listen": listen}
        url, stopped = self._engines.start_worker({"worker": worker}).url or "", self._engines.stopped
        if not wait:
            return url
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._engines.loops.blocking())
            stack.callback(self.close)
            stack.enter_context(contextlib.suppress(KeyboardInterrupt))
            if threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
            while not stopped.wait(0.2):
                pass
        return url

    async def _work_async(self, concurrency: int, grace: Duration, listen: str | None, wait: bool) -> str:
        import asyncio

        self._engines.loops.share()
        url, stopped = self._work(concurrency, grace, listen, wait=False), self._engines.stopped
        if wait:
            try:
                while not stopped.is_set():
                    await asyncio.sleep(0.1)
            finally:
                await self.close_async()
        return url

    def close(self) -> None:
        """Stops the worker and all that runs here, and leaves it resumable. It also happens when the interpreter exits."""
        for replied in self._engines.stop():
            replied.wait()
        self._engines.loops.close()

    async def close_async(self) -> None:
        """Like `close`."""
        for replied in self._engines.stop():
            await replied.wait_async()
        self._engines.loops.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> "Self":
        self._engines.loops.share()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()


def _listed(given: Iterable[Any]) -> list[Any]:
    """One text would otherwise count as a list of its letters."""
    return [given] if isinstance(given, (str, os.PathLike)) else list(given)
