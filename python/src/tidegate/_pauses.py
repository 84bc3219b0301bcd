"""Keeps a transaction open while a framework waits for its own approval, so that half of it never commits."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._transaction import Transaction


def listen(task: "Transaction") -> Callable[[], object]:
    """LangGraph reports a pause only to those who listen beforehand. Gives what stops the listening.

    That needs no adapter, since a graph's nodes may call decorated tools.
    """
    if "langgraph.callbacks" not in sys.modules:
        return lambda: None
    from . import _langchain

    return _langchain.listen(task)


class Pause:
    """What a framework's run waits for. The adapter chooses the keys, such as the ids of calls."""

    def __init__(self) -> None:
        self.awaited: set[str] = set()
        # By agent, the keys of its latest turn. They are settled if the agent goes no further.
        self.latest: dict[str, list[str]] = {}
        # The last pause has been answered, in whole or in part.
        self.is_answered = False
        # Another run has been made while it waited.
        self.is_bypassed = False

    def begin(self, keys: Iterable[str]) -> None:
        if keys := set(keys):
            self.awaited |= keys
            self.is_bypassed = False

    def end(self, keys: Iterable[str | None]) -> None:
        if answered := self.awaited.intersection(keys):
            self.awaited -= answered
            self.is_answered = True


_lock = threading.Lock()
# By their store's folder and their conversation, with when they expire.
_paused: dict[tuple[str, str], tuple["Transaction", float]] = {}


def keep(place: tuple[str, str], task: "Transaction", lifetime: float) -> None:
    """Keeps a paused transaction for the next block of its conversation, and aborts any that has expired."""
    with _lock:
        _paused[place] = task, time.monotonic() + lifetime
        expired = [place for place, (_, end) in _paused.items() if end <= time.monotonic()]
        for old in map(_paused.pop, expired):
            old[0]._close(old[0]._open())


def take(place: tuple[str, str]) -> "Transaction | None":
    with _lock:
        found = _paused.pop(place, None)
    return found[0] if found else None
