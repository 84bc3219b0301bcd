"""The JSON in which values cross to the extension and back, with the digits of its numbers unchanged.

An `int` has any number of digits, but a `float` does not, and forgets how it was written.
"""

import functools
import json
from decimal import Decimal
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

T = TypeVar("T")

_adapter = functools.cache(TypeAdapter)


class _Spelt(float):
    """A float that Python would print otherwise, such as 10.50. A `Decimal` made of it keeps the digits."""

    text: str

    def __repr__(self) -> str:
        return self.text


class _Long(Decimal):
    """A number that no float can hold. Other decimals are written as strings, and this one as a number."""


def _number(text: str) -> float | Decimal:
    nearest = float(text)
    if repr(nearest) == text:
        return nearest
    if Decimal(repr(nearest)) != Decimal(text):
        return _Long(text)
    spelt = _Spelt(text)
    spelt.text = text
    return spelt


def loads(text: str) -> Any:
    return json.loads(text, parse_float=_number)


def parse(kind: type[T], given: object) -> T:
    """Builds a value from JSON, which may still be text."""
    return cast(
        T, _adapter(cast(Any, kind)).validate_python(loads(given) if isinstance(given, str) else given)
    )


def whole(text: str) -> str:
    """Without the lone surrogates that UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def dumps(value: object) -> str:
    if not is_exact(value):
        return json.dumps(value, default=to_jsonable_python)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(key))}: {dumps(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(dumps, value)) + "]" if isinstance(value, list) else str(value)


def is_exact(value: object) -> bool:
    """Whether it holds a number from `loads` whose digits another reader of JSON would change."""
    if isinstance(value, dict | list):
        return any(map(is_exact, value.values() if isinstance(value, dict) else value))
    return isinstance(value, _Spelt | _Long)
