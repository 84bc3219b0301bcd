"""Reads and writes JSON without changing the digits of its numbers.

An `int` has any number of digits, but a `float` does not, and forgets how it was written.
"""

import json
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python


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
