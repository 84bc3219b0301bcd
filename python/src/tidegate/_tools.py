"""The host's tools: how one is really run, and which one a request is for."""

import asyncio
import contextvars
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from ._errors import Rejected, Unavailable, UsageError
from ._json import whole
from ._values import Answer, Request

log = logging.getLogger("tidegate")


class Running(NamedTuple):
    """A call that a tool is carrying out, and the queue of the transaction that it belongs to."""

    owner: object
    request: Request


running: contextvars.ContextVar[Running | None] = contextvars.ContextVar("tidegate_request", default=None)


def current_request() -> Request:
    """Inside a tool, the call that it is carrying out, with its idempotency key and its attachments."""
    found = running.get()
    if found is None:
        raise UsageError("there is no current request outside a tool that Tidegate is running")
    return found.request


class Attempt(NamedTuple):
    kind: Literal["done", "rejected", "unavailable", "doubtful"]
    said: str
    retry_after: float | None = None


class Failed(Exception):
    """A framework has made this text of a tool's error. The effect may have happened."""


def as_text(result: object) -> str:
    """Text as it is, and all else as JSON, in which a spec's selectors find its fields."""
    if isinstance(result, str):
        return result
    try:
        return to_json(result, fallback=str).decode()
    except ValueError:
        return str(result)


def text_of_blocks(blocks: list[Any]) -> str | None:
    """The text of a model API's content blocks, if that is all that they hold."""
    texts = [
        block.get("text") if isinstance(block, dict) and block.get("type") == "text" else None
        for block in blocks
    ]
    return "\n".join(map(str, texts)) if texts and None not in texts else None


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


@dataclass
class Runner:
    """A function from judged arguments to a result, with the context and the loop that it was called in."""

    function: Callable[[dict[str, Any]], Any]
    is_async: bool
    render: Callable[[Any], str] = as_text

    def __post_init__(self) -> None:
        self._context, self._loop = contextvars.copy_context(), running_loop()
        # What came of the last attempt.
        self.result: Any = None
        self.text: str | None = None
        self.error: Exception | None = None

    def run(self, call: Running) -> Attempt:
        context = self._context.copy()
        context.run(running.set, call)
        try:
            result = context.run(self.function, call.request.arguments)
            return self._success(
                context.run(self._wait_for, result) if inspect.isawaitable(result) else result
            )
        except Exception as error:
            return self._failure(call.request, error)

    async def arun(self, call: Running, *, is_deferred: bool = False) -> Attempt:
        """Runs it in the caller's own task, unless it `is_deferred` and so needs the context of its call."""
        if is_deferred:
            return await asyncio.create_task(self.arun(call), context=self._context.copy())
        token = running.set(call)
        try:
            arguments = call.request.arguments
            result = self.function(arguments) if self.is_async else await _in_thread(self.function, arguments)
            return self._success(await result if inspect.isawaitable(result) else result)
        except Exception as error:
            return self._failure(call.request, error)
        finally:
            running.reset(token)

    def shows_all(self, answer: Answer) -> bool:
        """Whether it has run, and the gate has hidden nothing of its result."""
        return answer.status == "done" and answer.text == self.text

    def _wait_for(self, result: Awaitable[Any]) -> Any:
        """On the loop that it was called on if that is still there, since its connections belong to it."""

        async def work() -> Any:
            return await result

        loop, here = self._loop, running_loop()
        if loop is not None and loop is not here and loop.is_running():
            return asyncio.run_coroutine_threadsafe(work(), loop).result()
        if here is not None:
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(contextvars.copy_context().run, asyncio.run, work()).result()
        if loop is not None and not loop.is_closed():
            return loop.run_until_complete(work())
        # Unlike `asyncio.run`, this leaves the thread's current loop as it is.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(work())

    def _success(self, result: object) -> Attempt:
        if _is_mcp_error(result):
            raise Failed(self.render(result))
        self.result, self.text, self.error = result, whole(self.render(result)), None
        return Attempt("done", self.text)

    def _failure(self, request: Request, error: Exception) -> Attempt:
        self.text, self.error = None, error
        said = whole(str(error))
        match error:
            case Rejected():
                return Attempt("rejected", said)
            case Unavailable():
                return Attempt("unavailable", said, error.retry_after)
            case Failed():
                return Attempt("doubtful", said)
        log.debug("%s raised an exception", request.tool, exc_info=error)
        return Attempt("doubtful", f"{type(error).__name__}: {said}" if said else type(error).__name__)


def _is_mcp_error(result: object) -> bool:
    """Whether a tool has passed on an MCP server's result that reports a failure, as an object or as JSON."""
    if isinstance(result, dict):
        return result.get("isError") is True and "content" in result
    return type(result).__name__ == "CallToolResult" and any(
        getattr(result, flag, None) is True for flag in ("is_error", "isError")
    )


def _in_thread(function: Callable[[Any], Any], argument: object) -> Awaitable[Any]:
    """Not in the loop's own pool, whose threads may all be waiting for this call."""
    pool = ThreadPoolExecutor(1)
    started = pool.submit(contextvars.copy_context().run, function, argument)
    pool.shutdown(wait=False)
    return asyncio.wrap_future(started)


@dataclass
class Toolbox:
    """The runners of one transaction."""

    # By name, those that the host has listed, and the latest of each tool that has been called.
    listed: Mapping[str, Runner]
    called: dict[str, Runner] = field(default_factory=dict)
    # By idempotency key. A held call is carried out by its own runner, which has that call's context.
    held: dict[str | None, Runner] = field(default_factory=dict)

    def remember(self, tool: str, key: str | None, runner: Runner) -> None:
        self.called[tool] = runner
        if key is not None:
            self.held[key] = runner

    def find(self, tool: str, key: str | None = None) -> Runner | None:
        return self.held.get(key) or self.listed.get(tool) or self.called.get(tool)

    def fresh(self, tool: str) -> Runner | None:
        """A runner for the tool of this name, with the context of the moment."""
        found = self.find(tool)
        return found and replace(found)
