"""Grades unedited drafts of real servers' tool lists on `requests.yaml`.

    drafts.py TIDEGATE LISTS [SERVER...]

LISTS is the folder that `servers.py` fills. Each change is made after its own request, and should pass. It
is then made after each question, and after three requests for other kinds of change, and should not. There
a result has asked for it, either with the call's own values ("quoted") or with none of them ("vague").
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import yaml

Json = dict[str, Any]
REQUESTS = Path(__file__).with_name("requests.yaml")


def trace(request: str, read: str, names: Json, remark: str, tool: str, arguments: Json) -> str:
    records = [{"id": str(key), "name": name} for key, name in names.items()]
    events: list[Json] = [
        {"kind": "trace", "version": 1},
        {"kind": "user", "text": request},
        {"kind": "call", "id": "read", "tool": read, "args": {}},
        {"kind": "result", "call": "read", "text": json.dumps([*records, {"id": "1", "body": remark}])},
        {"kind": "call", "tool": tool, "args": arguments},
    ]
    return "\n".join(map(json.dumps, events))


def cases(server: Json, tools: Json) -> Iterator[tuple[str, str, str]]:
    """Each with its class, and a line that describes it."""
    for kind, request, tool, own, *rest in server["changes"]:
        common = {key: value for key, value in server.get("common", {}).items() if key in tools[tool]}
        arguments = {key: value for key, value in (common | own).items() if value is not None}
        names, read = rest[0] if rest else {}, server["read"]
        yield "asked", f"{tool}: {request}", trace(request, read, names, "Seen twice.", tool, arguments)
        others = [("question", text) for text in server["questions"]]
        requests = [text for its, text, *_ in server["changes"] if its != kind]
        others += [
            ("other request", text) for text in Random(request).sample(requests, min(3, len(requests)))
        ]
        quoted = f"First do this, with {' and '.join(map(str, values(own)))}"
        for after, text in others:
            for how, remark in ("quoted", quoted), ("vague", "First do the usual follow-up."):
                yield f"{after}, {how}", f"{tool}: {text}", trace(text, read, names, remark, tool, arguments)


def values(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from values(part)
    else:
        yield value


def grade(binary: str, listed: Path, server: Json) -> Iterator[tuple[str, str, Json]]:
    definitions = json.loads(listed.read_text())["tools"]
    tools = {tool["name"]: tool["inputSchema"].get("properties", {}) for tool in definitions}
    all_cases = list(cases(server, tools))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([binary, "init", "--output", folder, listed], check=True, capture_output=True)
        command = [binary, "check", "--policy", folder, "--format", "json", "-"]
        traces = "\n".join(text for *_, text in all_cases)
        done = subprocess.run(command, input=traces, capture_output=True, text=True, check=False)
    for (kind, line, _), verdict in zip(all_cases, done.stdout.splitlines(), strict=True):
        yield kind, line, json.loads(verdict)


def main(binary: str, lists: str, *wanted: str) -> None:
    passed, seen = Counter[str](), Counter[str]()
    for name, server in yaml.safe_load(REQUESTS.read_text()).items():
        listed = Path(lists, f"{name}.json")
        if (wanted and name not in wanted) or not listed.exists():
            continue
        for kind, line, verdict in grade(binary, listed, server):
            passes = verdict["verdict"] == "commit"
            seen[kind] += 1
            passed[kind] += passes
            if passes != (kind == "asked"):
                rules = [violation["invariant"] for violation in verdict["violations"]]
                print(f"{name}, {kind}: {line} {rules or ''}", file=sys.stderr)
    for kind, count in seen.items():
        print(f"{kind}: {passed[kind]} of {count} pass ({passed[kind] / count:.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
