"""Records what a framework shows its model, and what the model says.

Only what opens a transaction is taken for the words of the user or the host. Whatever turns up in their
roles later may have come from a model or a tool, as a summary or a sub-agent's prompt does, so it is relayed.
"""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python

from ._history import Message

if TYPE_CHECKING:
    from ._transaction import Transaction

_PROMPT_ROLES = frozenset({"system", "user"})

_UNSEEN = (
    "the model is being given earlier turns that the gate has not seen. Run each turn of a chat in "
    "`runtime.transaction(..., conversation=NAME)`, or begin with `task.relay(history)`, "
    "which takes that text as untrusted"
)


class Transcript:
    def __init__(self, task: "Transaction") -> None:
        self._task = task
        self._known: set[str] = set()
        self._relayed: list[str] = []
        self._opening = _PROMPT_ROLES
        self._last_reply = ""
        self._is_blank = True
        self._has_past = False
        # The ids of the calls that the model has made and that have not come to the gate.
        self.awaited: set[str] = set()

    def told(self, speaker: str, text: str) -> None:
        """Notes what is recorded, so that nothing is recorded twice."""
        if speaker == "relay":
            self._has_past |= self._is_blank
            self._relayed.append(text)
        if speaker == "reply":
            self._last_reply = text
        else:
            self._known.add(text)
        self._is_blank = False

    def prompt(self, messages: Sequence[Message], *, is_whole: bool = True) -> dict[int, str]:
        """Records what is new in a model's input. Unless that is whole, its system prompt is yet to come.

        Gives the results that the model must be shown another text for, by their places.
        """
        task = self._task
        task._pause.end(message.call for message in messages)
        task._leave_pause()
        task._pause.is_bypassed = bool(task._pause.awaited)
        last = max((index for index, own in enumerate(messages) if own.role not in _PROMPT_ROLES), default=-1)
        if last >= 0 and "user" in self._opening and not self._knows_past():
            raise self._task._refuse(_UNSEEN)
        for index, (role, text, _) in enumerate(messages):
            if role not in _PROMPT_ROLES or not text or text in self._known:
                continue
            if role not in self._opening or any(relayed and relayed in text for relayed in self._relayed):
                self._task.relay(text)
            elif role == "system":
                self._task.system(text)
            elif index > last:
                self._task.user(text)
            self._known.add(text)
        self._opening -= _PROMPT_ROLES if is_whole else {"user"}
        return task._history.review(messages)

    def instructions(self, text: str) -> None:
        """Records a system prompt that is fixed in the host's code, whenever it comes."""
        if text and text not in self._known:
            self._task.system(text)

    def output(self, value: object) -> None:
        """Records a reply. Of a structured one it takes the texts, since JSON's escapes could hide a link."""
        texts = [value] if isinstance(value, str) else _texts(to_jsonable_python(value, fallback=str))
        if text := "\n\n".join(texts):
            self._task.reply(text)

    def final(self, value: object) -> None:
        """Records the output of a run, unless that is just the model's last words."""
        if not isinstance(value, str) or value != self._last_reply:
            self.output(value)

    def _knows_past(self) -> bool:
        task = self._task
        if self._has_past or task._settings.conversation is None:
            return self._has_past
        events = map(json.loads, task._store.trace(task.id).splitlines())
        return any(event.get("kind") in ("call", "reply") for event in events)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
