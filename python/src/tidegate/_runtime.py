"""`Runtime`: what the transactions that it begins have in common."""

import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from ._errors import UsageError
from ._evidence import Evidence
from ._history import History
from ._json import parse
from ._policy import Policy
from ._signature import Tools, listed
from ._store import Store
from ._task import Settings, Task
from ._tools import Toolbox
from ._transaction import Transaction
from ._values import Summary


class Runtime:
    """A policy, and the store in which its transactions are staged. Threads and tasks may share one."""

    def __init__(
        self,
        policy: Policy | str | os.PathLike[str],
        *,
        tools: Tools = (),
        store: Store | None = None,
        evidence: Evidence | None = None,
        subagents: Iterable[str] = (),
    ) -> None:
        """`tools` are those that are called by name: by `Transaction.call`, or as a compensation.

        With `evidence`, each call and reply is given its edges before it is judged. `subagents` names
        the tools of a framework that only run another gated agent. They need no spec, and are not judged.
        """
        self.policy = policy if isinstance(policy, Policy) else Policy.load(policy)
        self.store = store or Store()
        self._tools = listed(tools)
        self._evidence = evidence
        self._subagents = frozenset([subagents] if isinstance(subagents, str) else subagents)

    def transaction(
        self,
        workspace: str | os.PathLike[str],
        *,
        conversation: str | None = None,
        on_violation: Literal["stop", "refuse", "repair", "hold", "observe"] = "stop",
        show_secrets: bool = False,
        lifetime: timedelta = timedelta(days=1),
        resumable: bool = False,
        requester: str | None = None,
    ) -> Transaction:
        """One task, to be entered by `with` or `async with`.

        `workspace` is the folder that file tools and commands work on. Name a `conversation` if the model
        remembers earlier tasks. A call that breaks the policy stops the task, unless `on_violation` says to
        `refuse` just that call, to `repair` the task at commit, to `hold` it for a person to repair, or only
        to `observe`. A `resumable` task stays open if its process dies, for `resume`. The `requester` is
        the person for whom the agent works, by default this account. Rules that take certain approvers
        exclude them.
        """
        folder, seconds = os.path.abspath(workspace), lifetime.total_seconds()
        return self._transaction(
            Settings(folder, conversation, seconds, on_violation, show_secrets, resumable, requester)
        )

    def resume(self, id: str) -> Transaction:
        """Takes up a `resumable` task whose process has died, to be entered as a new one is.

        It keeps its policy, its options and all that it has staged. The effects that it already holds are
        carried out by the runtime's `tools`. A call that was in flight has failed, and may have happened.
        """
        task = parse(Summary, self.store._native.summary(id))
        if task.state != "open":
            raise UsageError(f"transaction {task.id} cannot be resumed: it is {task.state}, not open")
        seconds = (task.expires - task.began).total_seconds()
        return self._transaction(Settings(str(task.workspace), task.conversation, seconds, resumes=task.id))

    def correct(self, result: str, conversation: str | None = None) -> str:
        """A saved tool result as it now stands: "Accepted" gives way to what became of the call.

        Naming the `conversation` makes the search quick.
        """
        return History(self.policy, self.store, conversation).corrected(result)

    def _transaction(self, settings: Settings) -> Transaction:
        toolbox = Toolbox({name: replace(runner) for name, runner in self._tools.items()})
        return Transaction(Task(self.policy, self.store, toolbox, settings, self._evidence, self._subagents))
