"""Where transactions begin."""

import os
from datetime import timedelta
from typing import Literal

from ._evidence import Evidence
from ._policy import Policy
from ._signature import Tools, listed
from ._store import Store
from ._transaction import Settings, Transaction


class Runtime:
    """A policy, and the store in which its transactions are staged. Threads and tasks may share one."""

    def __init__(
        self,
        policy: Policy | str | os.PathLike[str],
        *,
        tools: Tools = (),
        store: Store | None = None,
        evidence: Evidence | None = None,
    ) -> None:
        """`tools` are those that are called by name: by `Transaction.call`, or as a compensation.

        With `evidence`, each call and reply is given its edges before it is judged.
        """
        self.policy = policy if isinstance(policy, Policy) else Policy.load(policy)
        self.store = store or Store()
        self._tools = listed(tools)
        self._evidence = evidence

    def transaction(
        self,
        workspace: str | os.PathLike[str],
        *,
        conversation: str | None = None,
        on_violation: Literal["stop", "refuse", "repair", "hold"] = "stop",
        show_secrets: bool = False,
        lifetime: timedelta = timedelta(days=1),
    ) -> Transaction:
        """One task, to be entered by `with` or `async with`.

        `workspace` is the folder that file tools and commands work on. Name a `conversation` if the model
        remembers earlier tasks. A call that dooms the task stops it, unless `on_violation` says to `refuse`
        just that call, to `repair` the task at commit, or to `hold` it for a person to repair.
        """
        settings = Settings(
            os.path.abspath(workspace), conversation, on_violation, show_secrets, lifetime.total_seconds()
        )
        return Transaction(self.policy, self.store, self._tools, settings, self._evidence)
