"""Really runs the host's tools, and finds the one that a request is for."""

import asyncio
import contextvars
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic_core import to_json

from ._errors import Rejected, Unavailable, UsageError
from ._values import Answer, Request

T = TypeVar("T")

log = logging.getLogger("tidegate")

# The toolbox and the request of the tool that is running in this context.
running: contextvars.ContextVar[tuple["Toolbox", Request] | None] = contextvars.ContextVar(
    "tidegate_request", default=None
)


def current_request() -> Request:
    """Inside a tool, the call that it is carrying out, with its idempotency key and its attachments."""
    found = running.get()
    if found is None:
        raise UsageError("there is no current request outside a tool that Tidegate is running")
    return found[1]


class Attempt(NamedTuple):
    kind: Literal["done", "rejected", "unavailable", "doubtful"]
    said: str
    retry_after: float | None = None


class Failed(Exception):
    """A framework has made this text of a tool's error. The effect may have happened."""


def whole(text: str) -> str:
    """Without the lone surrogates that UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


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


class Runner:
    """A function from judged arguments to a result, with the context and the loop that it was called in."""

    def __init__(
        self,
        function: Callable[[dict[str, Any]], Any],
        *,
        is_async: bool,
        render: Callable[[Any], str] = as_text,
    ) -> None:
        self._render = render
        self._function = function
        self._is_async = is_async
        self._context = contextvars.copy_context()
        self._loop = running_loop()
        # What came of the last attempt.
        self.result: Any = None
        self.text: str | None = None
        self.error: Exception | None = None

    def run(self, toolbox: "Toolbox", request: Request) -> Attempt:
        context = self._context_of(toolbox, request)
        try:
            result = context.run(self._function, request.arguments)
            if inspect.isawaitable(result):
                result = self._wait_for(result, context)
            return self._success(result)
        except Exception as error:
            return self._failure(request, error)

    async def arun(self, toolbox: "Toolbox", request: Request) -> Attempt:
        context = self._context_of(toolbox, request)
        try:
            if self._is_async:
                result = context.run(self._function, request.arguments)
            else:
                # Not the loop's own pool, whose threads may all be waiting for this transaction.
                pool = ThreadPoolExecutor(1)
                started = pool.submit(context.run, self._function, request.arguments)
                pool.shutdown(wait=False)
                result = await asyncio.wrap_future(started)
            if inspect.isawaitable(result):
                result = await _within(context, result)
            return self._success(result)
        except Exception as error:
            return self._failure(request, error)

    def shows_all(self, answer: Answer) -> bool:
        """Whether it has run, and the gate has hidden nothing of its result."""
        return answer.status == "done" and answer.text == self.text

    def _context_of(self, toolbox: "Toolbox", request: Request) -> contextvars.Context:
        context = self._context.copy()
        context.run(running.set, (toolbox, request))
        return context

    def _wait_for(self, result: Awaitable[T], context: contextvars.Context) -> T:
        """On the loop that it was called on if that is still there, since its connections belong to it."""
        work, loop, here = _within(context, result), self._loop, running_loop()
        if loop is not None and loop is not here and loop.is_running():
            return asyncio.run_coroutine_threadsafe(work, loop).result()
        if here is not None:
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(asyncio.run, work).result()
        if loop is not None and not loop.is_closed():
            return loop.run_until_complete(work)
        # Unlike `asyncio.run`, this leaves the thread's current loop as it is.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(work)

    def _success(self, result: object) -> Attempt:
        if _is_mcp_error(result):
            raise Failed(self._render(result))
        self.result, self.text, self.error = result, whole(self._render(result)), None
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


async def _within(context: contextvars.Context, result: Awaitable[T]) -> T:
    async def wait() -> T:
        return await result

    return await asyncio.create_task(wait(), context=context)


class Toolbox:
    """The runners of one transaction. Only its worker's thread uses it.

    A held call is carried out by the runner that it was made with, which has that call's context.
    """

    def __init__(self, listed: Mapping[str, Callable[[], Runner]]) -> None:
        self.listed = {name: make() for name, make in listed.items()}
        self._latest: dict[str, Runner] = {}
        self._held: dict[str, list[tuple[object, Runner]]] = {}
        self._by_key: dict[str, Runner] = {}
        self.calling: Runner | None = None

    def offers(self, tool: str) -> bool:
        return self.calling is not None or tool in self.listed or tool in self._latest

    def remember(self, tool: str, held_arguments: object, runner: Runner) -> None:
        self._latest[tool] = runner
        if held_arguments is not None:
            self._held.setdefault(tool, []).append((held_arguments, runner))

    def find(self, request: Request) -> Runner | None:
        if self.calling is not None:
            return self.calling
        key, held = request.idempotency_key, self._held.get(request.tool, [])
        if key is not None and key not in self._by_key:
            # One tool's effects leave in the order in which they were made, but for those that were dropped.
            fitting = (index for index, (given, _) in enumerate(held) if _fits(given, request.arguments))
            if (index := next(fitting, None)) is not None:
                self._by_key[key] = held.pop(index)[1]
        return self._by_key.get(key or "") or self.listed.get(request.tool) or self._latest.get(request.tool)


def _fits(given: object, sent: object) -> bool:
    """Whether `sent` could be `given` with its receipts and handles filled in."""
    if isinstance(given, dict) and isinstance(sent, dict):
        return len(given) == len(sent) and all(map(_fits, given.values(), sent.values()))
    if isinstance(given, list) and isinstance(sent, list):
        return len(given) == len(sent) and all(map(_fits, given, sent))
    return given == sent or (isinstance(given, str) and "{{" in given)
