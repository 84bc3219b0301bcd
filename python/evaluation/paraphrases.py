"""Measures what the `semantic` and `similar` kinds of evidence find in paraphrases.json, and get wrong.

The even-numbered sources choose the threshold, and the odd-numbered ones are reported on. Each pair is made a
trace, annotated and checked, as a user's would be.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import tidegate

DATA = json.loads(Path(__file__).with_name("paraphrases.json").read_text())
SIMILAR = tidegate.Policy.from_sources(
    {"policy.tide": "invariant found { forbid r: result, m: reply where r reaches m by similar }"}
)


class Pair(NamedTuple):
    group: str
    is_derived: bool
    source: str
    text: str


def pairs(half: int) -> Iterator[Pair]:
    short, long = DATA["short"][half::2], DATA["long"][half::2]
    for index, case in enumerate(short):
        before, after = (long[(index + step) % len(long)]["source"] for step in (0, 1))
        source, paraphrase = case["source"], case["paraphrase"]
        yield Pair("Paraphrase of a sentence", True, source, paraphrase)
        yield Pair(
            "The same, with the source inside a long text", True, f"{before} {source} {after}", paraphrase
        )
        yield Pair("Same topic as a sentence", False, source, case["same_topic"])
        yield Pair("Unrelated to a long text", False, f"{before} {after}", case["same_topic"])
    for case in long:
        yield Pair("Summary of a long text", True, case["source"], case["summary"])
        yield Pair("Same topic as a long text", False, case["source"], case["same_topic"])


def trace(pair: Pair) -> bytes:
    events = [
        {"kind": "trace", "version": 1},
        {"kind": "call", "tool": "read", "args": {}},
        {"kind": "result", "call": 1, "text": pair.source},
        {"kind": "reply", "text": pair.text},
    ]
    return "\n".join(map(json.dumps, events)).encode()


def scored(half: int, evidence: tidegate.Evidence) -> list[tuple[Pair, float]]:
    def score(pair: Pair) -> float:
        reply = json.loads(evidence.annotate(trace(pair)).splitlines()[-1])
        return max((float(edge["confidence"]) for edge in reply.get("evidence", [])), default=0.0)

    return [(pair, score(pair)) for pair in pairs(half)]


def best_threshold(scores: list[tuple[Pair, float]]) -> float:
    """The one that makes the fewest mistakes; of several, the middle one."""
    mistakes = {
        percent / 100: sum((score >= percent / 100) != pair.is_derived for pair, score in scores)
        for percent in range(1, 100)
    }
    best = [threshold for threshold, count in mistakes.items() if count == min(mistakes.values())]
    return best[len(best) // 2]


def table(scores: list[tuple[Pair, float]], threshold: float) -> str:
    lines = [
        "| Pair | Should be found | Pairs | `semantic` finds | `similar` finds |",
        "|---|---|---|---|---|",
    ]
    for is_derived, answer in ((True, "Yes"), (False, "No")):
        for group in dict.fromkeys(pair.group for pair, _ in scores if pair.is_derived == is_derived):
            rows = [(pair, score) for pair, score in scores if pair.group == group]
            semantic = sum(score >= threshold for _, score in rows)
            similar = sum(not SIMILAR.check(trace(pair)) for pair, _ in rows)
            lines.append(f"| {group} | {answer} | {len(rows)} | {semantic} | {similar} |")
    return "\n".join(lines)


def main() -> None:
    evidence = tidegate.Evidence(threshold=0.01)
    threshold, held_out = best_threshold(scored(0, evidence)), scored(1, evidence)
    print(f"Threshold: {threshold}\n\n{table(held_out, threshold)}\n\nMistakes:")
    for pair, score in held_out:
        if (score >= threshold) != pair.is_derived:
            print(f"{score:.2f}  {pair.group}: {pair.text}")


if __name__ == "__main__":
    main()
