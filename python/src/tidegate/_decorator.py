"""`@tool`, which sends a function's calls through the current transaction."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from ._errors import CallFailed, CallRefused
from ._signature import MARK, Signature
from ._task import active, current
from ._tools import Runner, running
from ._values import Answer

P = ParamSpec("P")
R = TypeVar("R")


class _Decorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> Callable[P, Coroutine[Any, Any, R | str]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Callable[P, R | str]: ...


@overload
def tool(
    function: Callable[P, Coroutine[Any, Any, R]], /, *, name: str | None = None
) -> Callable[P, Coroutine[Any, Any, R | str]]: ...
@overload
def tool(function: Callable[P, R], /, *, name: str | None = None) -> Callable[P, R | str]: ...
@overload
def tool(*, name: str) -> _Decorator: ...
def tool(function: Callable[..., Any] | None = None, /, *, name: str | None = None) -> Any:
    """Gates a function, under the name of its spec, which is by default its own.

    A read returns its result. A held effect returns its receipt, and the function is run at commit. A call
    raises `CallFailed` or `CallRefused` if the task can go on, and `Stopped` if it cannot. Outside a
    transaction it raises `UsageError`; the plain function is `__wrapped__`.
    """
    if function is None:
        return functools.partial(tool, name=name)
    signature = Signature(function, name)

    @functools.wraps(function)
    def gated(*args: Any, **kwargs: Any) -> Any:
        if _has_passed(signature):
            return function(*args, **kwargs)
        task, (judged, runner) = current(signature.name), signature.encode(args, kwargs)
        return _result(signature, runner, task.call(signature.name, judged, runner))

    @functools.wraps(function)
    async def agated(*args: Any, **kwargs: Any) -> Any:
        if _has_passed(signature):
            return await function(*args, **kwargs)
        task, (judged, runner) = current(signature.name), signature.encode(args, kwargs)
        return _result(signature, runner, await task.acall(signature.name, judged, runner))

    wrapper = agated if signature.is_async else gated
    setattr(wrapper, MARK, signature.name)
    return wrapper


def _has_passed(signature: Signature) -> bool:
    """Whether this is the call that has come through the gate, as by an adapter, being carried out."""
    inside, task = running.get(), active.get()
    if inside is None or inside.request.tool != signature.name:
        return False
    return task is None or task.begun_within is not inside


def _result(signature: Signature, runner: Runner, answer: Answer) -> Any:
    if answer.status == "refused":
        raise CallRefused(answer.text)
    if answer.status == "failed":
        raise CallFailed(answer.text) from runner.error
    if runner.text is None:
        # It is held, or the runtime has served it.
        return answer.receipt or answer.text
    return runner.result if runner.shows_all(answer) else signature.masked(answer.text, runner.result)
