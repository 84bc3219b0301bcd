"""A pause: a framework's wait for its own approval, during which half of a task must not commit."""

from collections.abc import Iterable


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
