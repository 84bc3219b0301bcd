"""The transcript: which of the messages that a framework shows its model are new, and whose words they are.

Only what opens a transaction is taken for the words of the user or the host. Whatever turns up in their
roles later may have come from a model or a tool, as a summary or a sub-agent's prompt does, so it is relayed.
"""

import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic_core import to_jsonable_python

_PROMPT_ROLES = frozenset({"system", "user"})


class Message(NamedTuple):
    """A message of any framework. `calls` is a turn in which the model calls tools, and `reply` any other."""

    role: Literal["system", "user", "reply", "calls", "result"]
    text: str
    # Of a result, the framework's id for its call.
    call: str | None = None


class CallOrder:
    """Has the calls of one model turn reach the gate as the model wrote them, though each has a thread.

    Effects leave in that order, and a row must not be marked before its payment is made.
    """

    # In seconds. A call may never come, as when a person has rejected it in the framework.
    _PATIENCE = 1.0

    def __init__(self) -> None:
        self._arrived: dict[str, threading.Event] = {}
        self._previous: dict[str, str] = {}

    def expect(self, calls: Sequence[str]) -> None:
        self._arrived.update((call, threading.Event()) for call in calls)
        self._previous.update((call, before) for before, call in itertools.pairwise(calls) if call != before)

    def wait_for_turn(self, call: str) -> None:
        if (previous := self._previous.pop(call, None)) is not None:
            self._arrived[previous].wait(self._PATIENCE)

    def arrive(self, call: str) -> None:
        if call in self._arrived:
            self._arrived[call].set()


class Transcript:
    def __init__(self) -> None:
        self.known: set[str] = set()
        self.last_reply = ""
        # The roles whose messages are still trusted.
        self.trusted = _PROMPT_ROLES
        # The ids of the calls that the model has made and that have not come to the gate.
        self.awaited: set[str] = set()
        self.order = CallOrder()
        self._relayed: list[str] = []
        self._is_blank = True
        self._began_with_relay = False

    def note(self, speaker: str, text: str) -> None:
        """Notes what is recorded, so that nothing is recorded twice."""
        if speaker == "relay":
            self._began_with_relay |= self._is_blank
            self._relayed.append(text)
        if speaker == "reply":
            self.last_reply = text
        else:
            self.known.add(text)
        self._is_blank = False

    def has_earlier_turns(self, messages: Sequence[Message]) -> bool:
        """Whether a first run brings turns from before the transaction, which the host has not relayed."""
        is_first = "user" in self.trusted and not self._began_with_relay
        return is_first and any(message.role not in _PROMPT_ROLES for message in messages)

    def new_in(self, messages: Sequence[Message], *, is_whole: bool) -> Iterator[tuple[str, str]]:
        """The speaker and text of each message that is to be recorded."""
        last = max((index for index, own in enumerate(messages) if own.role not in _PROMPT_ROLES), default=-1)
        for index, (role, text, _) in enumerate(messages):
            if role not in _PROMPT_ROLES or not text or text in self.known:
                continue
            if role not in self.trusted or any(relayed and relayed in text for relayed in self._relayed):
                yield "relay", text
            elif role == "system" or index > last:
                yield role, text
            self.known.add(text)
        self.trusted -= _PROMPT_ROLES if is_whole else {"user"}


def text_of_reply(value: object) -> str:
    """Of a structured reply it takes the texts, since JSON's escapes could hide a link."""
    return value if isinstance(value, str) else "\n\n".join(_texts(to_jsonable_python(value, fallback=str)))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
