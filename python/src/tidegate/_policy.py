"""Policies, and verdicts on recorded traces."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from . import _json, _native
from ._errors import TraceError
from ._values import Verdict

# A trace's path, its bytes, or its JSON as Python values.
Recorded = str | PathLike[str] | bytes | Sequence[Any] | Mapping[str, Any]


class Policy:
    """A policy that has compiled. Get one from `load`, `pack`, `from_sources` or `standard`."""

    def __init__(self, compiled: _native.Policy, source: object = None) -> None:
        if not isinstance(compiled, _native.Policy):
            raise TypeError("get a Policy from Policy.load(path)")
        self._native = compiled
        # The same for two that were loaded from the same place.
        self._source = source

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Policy":
        """Compiles a `.tide` file, or a folder with `policy.tide`. Raises `PolicyError`."""
        return cls(_native.Policy.load(path), Path(path).absolute())

    @classmethod
    def from_sources(cls, sources: Mapping[str, str]) -> "Policy":
        """Compiles texts, by file name. The first is the policy, and the rest are what it may import."""
        return cls(_native.Policy.from_sources(list(sources.items())), dict(sources))

    @classmethod
    def pack(cls, *names: str) -> "Policy":
        """Built-in packs, together: `Policy.pack("github", "slack")`. Raises `PolicyError`."""
        return cls.from_sources({"policy.tide": "".join(f"use packs.{name}\n" for name in names)})

    @classmethod
    def standard(cls) -> "Policy":
        """The standard library alone. It takes every tool for an effect to an unknown destination."""
        return cls(_native.Policy.standard())

    def check(self, trace: Recorded) -> Verdict:
        """Judges a recorded trace, in any format that `tidegate check` reads. Raises `TraceError`.

        Give the path of a file, its bytes, or its JSON as Python values, such as a list of chat messages.
        """
        with reading(trace) as text:
            return _json.parse(Verdict, self._native.check(text))


@contextlib.contextmanager
def reading(trace: Recorded) -> Iterator[bytes]:
    """The trace's bytes. If it is a file, a `TraceError` in the block names it."""
    if not isinstance(trace, str | PathLike):
        yield trace if isinstance(trace, bytes) else _json.dumps(trace).encode()
        return
    try:
        yield Path(trace).read_bytes()
    except OSError as error:
        raise TraceError(f"cannot read {str(trace)[:200]}: {error.strerror}") from error
    except TraceError as error:
        raise TraceError(f"{trace}: {error}") from None
