"""A tool's signature, by which its typed arguments and result become the JSON that is judged, and back."""

import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from . import _json
from ._errors import Rejected
from ._tools import Runner

Tools = Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any] | Runner]

# The attribute of a decorated function that holds its tool's name.
MARK = "__tidegate_tool__"
# The annotations of parameters that a framework fills in.
_CONTEXT = re.compile(r"\b(RunContext(Wrapper)?|Tool(Context|Runtime)|RunnableConfig|Injected[A-Z]\w+)\b")
_FRAMEWORKS = "For a framework's tools, pass `tools_of(...)` from its adapter"


class Signature:
    def __init__(self, function: object, name: str | None) -> None:
        own_name = name or getattr(function, "__name__", None)
        if not callable(function) or own_name is None:
            raise TypeError(f"a tool is a function with a name, and {function!r:.80} is not. {_FRAMEWORKS}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{own_name} is a generator, whose work would be done after the gate")
        self.name: str = own_name
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = inspect.signature(function)
        self.parameters = self._signature.parameters
        for parameter in self.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise TypeError(f"{own_name} must take `{parameter.name}` by name, as its spec does")

    @functools.cached_property
    def _types(self) -> dict[str, TypeAdapter[Any]]:
        """Made on first use, by when the names in the annotations are defined."""
        function = self.function.func if isinstance(self.function, functools.partial) else self.function
        annotated = function if inspect.isroutine(function) else type(function).__call__
        hints = typing.get_type_hints(annotated, include_extras=True)
        types = {}
        for name, hint in hints.items():
            try:
                types[name] = TypeAdapter(hint)
            except PydanticUserError as error:
                if name not in ("return", "self", "cls"):
                    raise TypeError(f"`{name}` of {self.name} is no JSON, so it cannot be judged") from error
        return types

    def encode(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], Runner]:
        """The arguments that are judged, and a runner that has a method's `self` or `cls`, which is not."""
        given, owner = {}, {}
        for name, value in self._signature.bind(*args, **kwargs).arguments.items():
            if self.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                given.update(value)
            elif name in ("self", "cls"):
                owner[name] = value
            else:
                given[name] = value
        try:
            judged = to_jsonable_python(given, by_alias=True)
        except ValueError as error:
            raise TypeError(f"the arguments of {self.name} must be JSON, to be judged: {error}") from error
        # A held call's mistake would otherwise be found only at commit.
        self.decode(judged, owner)
        return judged, self.runner(owner)

    def decode(self, judged: dict[str, Any], owner: dict[str, Any]) -> dict[str, Any]:
        """Arguments that are built from the JSON alone, so that what runs is what was judged."""
        types = self._types
        try:
            self._signature.bind(**owner, **judged)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        arguments = dict(owner)
        for name, value in judged.items():
            try:
                is_typed = name in types and name in self.parameters
                arguments[name] = validated(types[name], value) if is_typed else value
            except ValidationError as error:
                # Its own message would quote the value, which may be a hidden one.
                raise TypeError(f"`{name}` of {self.name}: {error.errors()[0]['msg']}") from None
        return arguments

    def call(self, judged: dict[str, Any], owner: dict[str, Any]) -> Any:
        try:
            arguments = self.decode(judged, owner)
        except Exception as error:
            raise Rejected(str(error)) from error
        return self.function(**arguments)

    def masked(self, shown: str, result: object) -> Any:
        """A result with handles in it: of the function's type if that can hold them, and otherwise text."""
        if "return" not in self._types or isinstance(result, str):
            return shown
        try:
            return self._types["return"].validate_json(shown)
        except ValidationError:
            return shown

    def runner(self, owner: dict[str, Any]) -> Runner:
        return Runner(lambda judged: self.call(judged, owner), is_async=self.is_async)


def validated(kind: Any, judged: object) -> Any:
    """Has one of Pydantic's validators build a value. Its reader of JSON would round a long fraction."""
    return kind.validate_python(judged) if _json.is_exact(judged) else kind.validate_json(to_json(judged))


def listed(tools: Tools) -> dict[str, Runner]:
    """A runner for each name, with the context of the moment."""
    found: dict[str, Runner] = {}
    for name, function in tools.items() if isinstance(tools, Mapping) else ((None, tool) for tool in tools):
        if name and isinstance(function, Runner):
            found[name] = replace(function)
            continue
        marked: str | None = getattr(function, MARK, None)
        if marked and name and marked != name:
            raise ValueError(f"{name} is decorated as {marked}; give its `__wrapped__` another name")
        signature = Signature(function, name or marked)
        if any(_CONTEXT.search(str(own.annotation)) for own in signature.parameters.values()):
            raise TypeError(f"{signature.name} takes its framework's context. {_FRAMEWORKS}")
        if signature.name in found:
            raise ValueError(f"two tools are named {signature.name}")
        found[signature.name] = signature.runner({})
    return found
