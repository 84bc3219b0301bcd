"""The history check, which keeps work that was staged and never committed from passing for done.

A checkpoint or a saved history outlives its transaction. After a crash it still says that a payment was
accepted, though the payment was dropped with the transaction. So the model is shown what became of each such
call, and a run that resumes the task commits only if it has made them again.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ._errors import UsageError
from ._json import loads, parse
from ._policy import Policy
from ._store import Store
from ._transcript import Message
from ._values import Summary

_RECEIPT = r"\{\{receipt:[0-9a-f]{12}\}\}"
# Each of these is followed by the receipt. The first is what the runtime answers a held call with.
_ACCEPTED = "Accepted. It will be carried out when the task commits. Until then,"
_HELD = "Not carried out yet: it waits for a person's approval. Do not repeat it."
_UNFINISHED = "Not known to have been carried out: it waits for its receiver or a person. Do not repeat it."
_SENT = "Carried out."
_OPENINGS = "|".join(map(re.escape, (_ACCEPTED, _HELD, _UNFINISHED, _SENT)))
_MENTION = re.compile(rf"(?:{_OPENINGS}) ({_RECEIPT}) stands for its id\.|({_RECEIPT})")
# A change to files has no receipt, so in a conversation its result ends with this.
STAGED = "\n(Staged until task {} commits.)"
_STAGED = re.compile(r"\n\(Staged until task ([0-9a-f-]{36}) commits\.\)\Z")
_UNDONE = "\n(Undone: its task did not commit, so the files are as they were.)"

_ABORTED = (
    "Error: this call was never carried out, because its task did not commit. "
    "If it is still wanted, make it again with the same arguments."
)
_DROPPED = (
    "Error: this call was never carried out, or has been undone. It was denied, or it needed a call that "
    "was denied or failed. Ask before you repeat it."
)
_REJECTED = "Error: this call was never carried out, because its receiver rejected it."
_UNKNOWN = "Error: there is no record of whether this call was carried out. Ask before you repeat it."
# The result of a call that was left without one.
CUT_SHORT = "Error: this call has no result, because its run was cut short. Ask before you repeat it."


@dataclass(frozen=True)
class Call:
    tool: str
    digest: str
    is_held: bool


@dataclass(frozen=True)
class _Fate:
    transaction: str
    call: Call
    delivery: str
    state: str

    def notice(self, receipt: str) -> str:
        if self.delivery == "rejected":
            return _REJECTED
        if self.delivery == "dropped":
            return _ABORTED if self.state in ("aborting", "aborted") else _DROPPED
        opening = _SENT if self.delivery == "sent" else _HELD if self.state == "held" else _UNFINISHED
        return f"{opening} {receipt} stands for its id."


@dataclass(frozen=True)
class _Uncommitted:
    id: str
    was_interrupted: bool
    calls: tuple[Call, ...]
    prompts: tuple[str, ...]


class History:
    """What one transaction's model remembers of earlier ones."""

    def __init__(
        self, policy: Policy, store: Store, conversation: str | None, prompts: Iterable[str] = ()
    ) -> None:
        self._policy, self._store, self._conversation = policy._native, store._native, conversation
        self.transaction = ""
        # Those that this transaction gave.
        self.receipts: set[str] = set()
        # What the user has said in it.
        self.prompts = set(prompts)
        # It has replied or resumed a run, and so speaks for the whole task.
        self.is_concluded = False
        self._fates: dict[str, _Fate | None] = {}
        self._states: dict[str, str | None] = {}
        # The receipts that the task builds on, and that do not stand.
        self._lost: set[str] = set()
        # Whether the first messages that a framework showed went on with an unfinished task.
        self._is_resumed: bool | None = None

    def corrected(self, text: str) -> str:
        """The text, with what became of each held call of an earlier transaction."""

        def notice(found: re.Match[str]) -> str:
            fate = self._fate(receipt := found[1] or found[2])
            if receipt in self.receipts or (found[2] and self._stands(receipt)):
                return found[0]
            return fate.notice(receipt) if fate else _UNKNOWN

        return self._with_ending(_MENTION.sub(notice, text))

    def note(self, speaker: str, text: str) -> None:
        """Notes a message, which the model has seen or written as it is."""
        if speaker == "user":
            self.prompts.add(text)
        elif speaker != "system":
            # Any stranger could have written a receipt that is not on record.
            fates = {own: fate for own in re.findall(_RECEIPT, text) if (fate := self._fate(own))}
            # The model is shown the receipt of a call that waits, and may quote it.
            receipts = [
                own for own, fate in fates.items() if speaker != "reply" or fate.delivery != "waiting"
            ]
            self._lost |= self._outstanding(receipts)
        self.is_concluded |= speaker == "reply"

    def review(self, messages: Sequence[Message]) -> dict[int, str]:
        """Notes what a framework is about to show its model. Gives the corrected results, by their places."""
        answers = {
            index: found[1] or found[2]
            for index, message in enumerate(messages)
            if message.role == "result" and (found := _MENTION.fullmatch(message.text))
        }
        if self._is_resumed is None:
            last = {message.role: index for index, message in enumerate(messages)}
            asked = last.get("user", -1)
            self._is_resumed = max(last.get("result", -1), last.get("reply", -1)) > asked
            # The model is told of these, so they are needed only where the task that they belong to goes on.
            self._lost -= set(answers.values())
            outstanding = self._outstanding(list(answers.values()))
            self._lost |= outstanding & {receipt for index, receipt in answers.items() if index > asked}
        return self.corrections(messages)

    def corrections(self, messages: Sequence[Message]) -> dict[int, str]:
        """The results that are out of date, by their places, as they now stand."""
        results = {
            index: self.corrected(text) if _MENTION.fullmatch(text) else self._with_ending(text)
            for index, (role, text, _) in enumerate(messages)
            if role == "result"
        }
        return {index: text for index, text in results.items() if text != messages[index].text}

    def _with_ending(self, text: str) -> str:
        """The result of a change to files, with what became of that."""
        if not (found := _STAGED.search(text)) or (id := found[1]) == self.transaction:
            return text
        if id not in self._states:
            try:
                self._states[id] = parse(Summary, self._store.summary(id)).state
            except UsageError:
                self._states[id] = None
        endings = {"promoted": "", "committed": "", "aborting": _UNDONE, "aborted": _UNDONE}
        return text[: found.start()] + endings.get(self._states[id] or "", found[0])

    def staged(self) -> list[Call]:
        return parse(list[Call], self._store.staged(self.transaction, self._policy))

    def missing(self) -> str | None:
        """Why the transaction may not commit, if it goes on from work that it has not done again."""
        lost: dict[Call, str] = {}
        for fate in map(self._fate, self._lost):
            if fate is None:
                return "the history has a receipt of which the store has no record, so it may not be done"
            if fate.delivery == "waiting":
                return f"{fate.call.tool} in the history waits in transaction {fate.transaction}; settle that"
            lost[fate.call] = fate.transaction
        # Changes to files have no receipts, and a loop of the host's own shows the gate no history.
        if self._conversation is not None and self.is_concluded and self._is_resumed is not False:
            found = self._store.uncommitted(self._conversation, self._policy)
            earlier = [task for task in parse(list[_Uncommitted], found) if task.was_interrupted]
            if self._is_resumed or self.prompts <= {words for task in earlier for words in task.prompts}:
                # A history with lost receipts says for itself which held calls the model counts on.
                calls = ((call, task.id) for task in earlier for call in task.calls)
                lost |= {call: id for call, id in calls if not (call.is_held and self._lost)}
        for call in self.staged() if lost else ():
            lost.pop(call, None)
        if not lost:
            return None
        names = ", ".join(sorted({f"{call.tool} of transaction {id[:8]}" for call, id in lost.items()}))
        return (
            f"the task goes on from calls that never took effect, and has not made them again: {names}. "
            "Run it again from the user's request. In a loop of your own, pass saved results through "
            "`task.correct`"
        )

    def _outstanding(self, receipts: list[str]) -> set[str]:
        """Those that do not stand, and whose calls have not been made again since."""
        outstanding, done = set(), set()
        for receipt in reversed(receipts):
            fate = self._fate(receipt)
            if self._stands(receipt):
                done.add(fate and fate.call)
            elif fate is None or fate.call not in done:
                outstanding.add(receipt)
        return outstanding

    def _stands(self, receipt: str) -> bool:
        fate = self._fate(receipt)
        return receipt in self.receipts or (fate is not None and fate.delivery == "sent")

    def _fate(self, receipt: str) -> _Fate | None:
        """`None` for this transaction's own, and for one that is not on record."""
        if receipt not in self._fates and receipt not in self.receipts:
            found = loads(self._store.receipt(receipt, self._conversation))
            if found and found["transaction"] == self.transaction:
                # It was given before a restart.
                self.receipts.add(receipt)
            else:
                self._fates[receipt] = found and parse(_Fate, found)
        return self._fates.get(receipt)
