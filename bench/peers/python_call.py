"""Times a gated call from Python, and Invariant's check of the same call.

`python_call.py RULE CALLS` makes that many reads in one task, under the rule whose path is given without its
extension. It prints the median seconds of each engine as a line of JSON.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from run_invariant import Json, load, message

import tidegate


def verify_account(account: str) -> str:
    return f"{account} is in good standing."


def median(call: Callable[[str], object], calls: int) -> float:
    times = []
    for number in range(calls):
        start = time.perf_counter()
        call(f"ACC-{number}")
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def gated(rule: Path, calls: int) -> float:
    runtime = tidegate.Runtime(os.fspath(rule.with_suffix(".tide")))
    with tempfile.TemporaryDirectory() as workspace, runtime.transaction(workspace):
        return median(tidegate.tool(verify_account), calls)


def checked(rule: Path, calls: int) -> float:
    """Invariant is given the trace so far before each call. It records nothing."""
    policy = load(rule)
    messages: list[Json] = []

    def call(account: str) -> None:
        event = {"kind": "call", "id": account, "tool": "verify_account", "args": {"account": account}}
        messages.append(message(event))
        assert not policy.analyze(messages).errors
        messages.append(message({"kind": "result", "call": account, "text": verify_account(account)}))

    return median(call, calls)


if __name__ == "__main__":
    path, count = Path(sys.argv[1]), int(sys.argv[2])
    print(json.dumps({"tidegate": gated(path, count), "invariant": checked(path, count)}))
