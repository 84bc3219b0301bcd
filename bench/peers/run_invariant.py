"""Drives Invariant for the harness.

`run_invariant.py RULE FILE...` judges each file of events by the rule, whose path is given without its
extension, and prints the verdict and the seconds as a line of JSON.
"""

import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def message(event: Json) -> Json:
    """An event of Tidegate's native format, as a chat message."""
    if event["kind"] == "result":
        return {"role": "tool", "tool_call_id": event["call"], "content": event["text"]}
    function = {"name": event["tool"], "arguments": event["args"]}
    call = {"id": event["id"], "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def load(rule: Path) -> Any:
    # Without the first, its default policy class sends the trace to a remote service.
    os.environ["LOCAL_POLICY"] = "1"
    os.environ["INVARIANT_MAX_ITERATIONS"] = str(10**12)
    from invariant.analyzer import LocalPolicy  # type: ignore[import-not-found]

    return LocalPolicy.from_string(rule.with_suffix(".iv").read_text())


def judge(rule: Path, files: list[Path]) -> None:
    policy = load(rule)
    for file in files:
        events = [json.loads(line) for line in file.read_text().splitlines()]
        messages = [message(event) for event in events]
        # Its quantifiers can count but not add, so a sum is taken over a parameter.
        calls = [event for event in events if event["kind"] == "call"]
        start = time.perf_counter()
        result = policy.analyze(messages, calls=calls)
        print(json.dumps({"passes": not result.errors, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    if sys.argv[1:] == ["--version"]:
        print("invariant-ai", version("invariant-ai"))
    else:
        judge(Path(sys.argv[1]), [Path(file) for file in sys.argv[2:]])
