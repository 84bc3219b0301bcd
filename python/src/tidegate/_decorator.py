"""`@tool`, which sends a function's calls through the current transaction."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from ._errors import CallFailed, CallRefused
from ._signature import MARK, Signature
from ._tools import Runner, running
from ._transaction import active, current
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
        task, call = current(signature.name), _Call(signature, args, kwargs)
        return call.result(task._call(signature.name, call.judged, call.runner))

    @functools.wraps(function)
    async def agated(*args: Any, **kwargs: Any) -> Any:
        if _has_passed(signature):
            return await function(*args, **kwargs)
        task, call = current(signature.name), _Call(signature, args, kwargs)
        return call.result(await task._acall(signature.name, call.judged, call.runner))

    wrapper = agated if signature.is_async else gated
    setattr(wrapper, MARK, signature.name)
    return wrapper


def _has_passed(signature: Signature) -> bool:
    """Whether this is the call that has come through the gate, as by an adapter, being carried out."""
    inside, task = running.get(), active.get()
    if inside is None or inside[1].tool != signature.name:
        return False
    return task is None or task._begun_within is not inside


class _Call:
    def __init__(self, signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._signature = signature
        self.judged, owner = signature.encode(args, kwargs)
        self.runner: Runner = signature.runner(owner)

    def result(self, answer: Answer) -> Any:
        if answer.status == "refused":
            raise CallRefused(answer.text)
        if answer.status == "failed":
            raise CallFailed(answer.text) from self.runner.error
        if self.runner.text is None:
            # It is held, or the runtime has served it.
            return answer.receipt or answer.text
        if self.runner.shows_all(answer):
            return self.runner.result
        return self._signature.masked(answer.text, self.runner.result)
