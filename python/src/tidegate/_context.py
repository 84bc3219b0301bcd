"""What the model has seen, put together again from the events of a native trace.

A trace holds the values that were hidden from the model. Here their handles are put back.
"""

import contextlib
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from . import _json

Event = dict[str, Any]

MASK = "[This content is not available.]"

_ROLES = {"system": "system", "user": "user", "relay": "user", "reply": "assistant"}
_UNANSWERED = {"held": "Accepted. It is carried out when the task ends.", "refused": "Refused."}


@dataclass(frozen=True)
class Source:
    """A message or a result, as the model saw it."""

    id: int
    kind: str
    text: str


class Context:
    def __init__(self) -> None:
        self.length = 0
        self.sources: list[Source] = []
        # Each message, and the calls of each model turn, in order.
        self._entries: list[Source | list[Event]] = []
        # By the id of a call: its result, or the handle that was shown in the place of that.
        self._results: dict[int, Source] = {}
        # By the id of an event: the handles that it stands for or holds, with their values.
        self._handles: dict[int, dict[str, str]] = {}

    def add(self, event: Event) -> None:
        self.length += 1
        number, kind = event["id"], event["kind"]
        if "handle" in event:
            self._handles[number] = {event["handle"]: event["text"]}
        elif handles := self._handles_in(event):
            self._handles[number] = handles
        if is_models_call(event):
            call, last = (
                {**event, "args": self.as_written(event)},
                self._entries[-1] if self._entries else None,
            )
            if isinstance(last, list) and last[0]["turn"] == call["turn"]:
                last.append(call)
            else:
                self._entries.append([call])
        elif kind in _ROLES:
            self.sources.append(Source(number, kind, self.as_written(event)))
            self._entries.append(self.sources[-1])
        elif kind == "result" and not event.get("hidden"):
            self.sources.append(Source(number, kind, self.as_written(event)))
            self._results[event["call"]] = self.sources[-1]
        elif kind == "result" and not event.get("part"):
            self._results[event["call"]] = Source(number, kind, event.get("handle", MASK))

    def as_written(self, event: Event) -> Any:
        """Its text or its arguments, with handles in the place of the hidden values that were filled in."""
        handles = sorted(self._handles_in(event).items(), key=lambda pair: -len(pair[1]))

        def conceal(value: Any) -> Any:
            if isinstance(value, dict):
                return {conceal(key): conceal(item) for key, item in value.items()}
            if isinstance(value, list):
                return [conceal(item) for item in value]
            return _with_handles(value, handles) if isinstance(value, str) else value

        return conceal(event.get("args", {}) if event["kind"] == "call" else event["text"])

    def messages(self, masked: Collection[int]) -> list[dict[str, Any]]:
        """All of it as OpenAI chat messages, with `MASK` for the sources with these ids."""

        def shown(source: Source) -> str:
            return MASK if source.id in masked else source.text

        messages: list[dict[str, Any]] = []
        for entry in self._entries:
            if isinstance(entry, Source):
                messages.append({"role": _ROLES[entry.kind], "content": shown(entry)})
                continue
            messages.append(
                {"role": "assistant", "content": None, "tool_calls": list(map(_tool_call, entry))}
            )
            for call in entry:
                result = self._results.get(call["id"])
                content = shown(result) if result else _UNANSWERED.get(call.get("status", ""), MASK)
                messages.append({"role": "tool", "tool_call_id": f"call_{call['id']}", "content": content})
        return messages

    def _handles_in(self, event: Event) -> dict[str, str]:
        origins = [*event.get("from", ()), *([event["call"]] if "call" in event else [])]
        return {
            handle: value for origin in origins for handle, value in self._handles.get(origin, {}).items()
        }


def is_models_call(event: Event) -> bool:
    """The runtime itself records the reading of an attachment, and the move of an effect to its release."""
    return event["kind"] == "call" and event["tool"] != "tidegate.attach" and not event.get("moved")


def prose(text: str) -> str:
    """The strings of a JSON text, one to a line. Any other text is left as it is."""
    with contextlib.suppress(ValueError, RecursionError):
        return "\n".join(strings(json.loads(text)))
    return text


def strings(value: object) -> Iterator[str]:
    """Each key and string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            # A key that is one word is a field's name, which would make any two records alike.
            yield from [key] if " " in key else []
            yield from strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)


def _with_handles(text: str, handles: list[tuple[str, str]]) -> str:
    """A handle that has been put in is not searched for the next value."""
    if not handles:
        return text
    (handle, value), *rest = handles
    return handle.join(_with_handles(part, rest) for part in (text.split(value) if value else [text]))


def _tool_call(call: Event) -> dict[str, Any]:
    function = {"name": call["tool"], "arguments": _json.dumps(call["args"])}
    return {"id": f"call_{call['id']}", "type": "function", "function": function}
