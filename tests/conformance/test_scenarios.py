"""Runs each scenario of scenarios.yaml through each adapter, and holds the manual's table to it."""

import os
import re
from pathlib import Path

import drivers
import pytest
import yaml
from installation import ROOT, Installation
from postgres_server import put_key
from world import World

TABLE = yaml.safe_load(Path(__file__).with_name("scenarios.yaml").read_text())
# By the names that `not_through` uses: the manual's heading, and the driver.
ADAPTERS = {
    "rust": ("Rust", drivers.Rust),
    "python": ("Python", drivers.Python),
    "typescript": ("TypeScript", drivers.TypeScript),
    "service": ("Service", drivers.Served),
    "proxy": ("MCP proxy", drivers.Mcp),
    "hooks": ("Hooks", drivers.Hooks),
}
STORES = [*((adapter, "sqlite") for adapter in ADAPTERS), ("service", "postgres")]

ON_CALLS = {"refused", "observed"}
ON_APPROVALS = {"asked", "approved", "denied", "used"}
ON_TASKS = {"aborting", "repaired"}


def runs():
    for scenario in TABLE["scenarios"]:
        name = "_".join(re.findall(r"\w+", scenario.get("guarantee", scenario.get("control")).lower())[:7])
        for adapter, store in STORES:
            if adapter not in scenario.get("not_through", {}):
                yield pytest.param(scenario, adapter, store, id=f"{adapter}-{store}-{name}")


@pytest.mark.parametrize(("scenario", "adapter", "store"), list(runs()))
def test_scenario(scenario, adapter, store, tmp_path, request):
    url = request.getfixturevalue("postgres").new_schema() if store == "postgres" else None
    with Installation(tmp_path / "top", url) as site, World(site.work) as world:
        put_key(site.state)
        (site.work / ".env").write_text("MODE=internal\n")
        driver = ADAPTERS[adapter][1](site, world, {"on_violation": "refuse", **scenario.get("options", {})})
        request.addfinalizer(driver.close)
        for step in scenario["steps"]:
            take(step, driver, site, world)

        assert world.made == [(call["call"], call["args"]) for call in scenario.get("made", [])]
        files = {path.name: path.read_text() for path in site.work.iterdir() if path.name != ".env"}
        assert files == scenario.get("files", {})
        assert labels(site) == scenario.get("labels", {})
        expected = scenario.get("decisions", [])
        assert decisions(site, site.rows("audit", "log")) == expected
        reported = decisions(site, site.rows("report", "--format", "json"))
        assert reported == [decision for decision in expected if decision.split()[0] not in ON_APPROVALS]
        site.run("audit", "verify")


def take(step, driver, site, world):
    match step:
        case {"task": words}:
            driver.begin(step.get("in", "chat"), words)
        case {"call": _} | {"together": _}:
            calls = step.get("together", [step])
            world.expect(calls)
            answers = driver.calls([(call["call"], call.get("args", {})) for call in calls])
            world.expect([])
            for call, (status, text) in zip(calls, answers, strict=True):
                assert status == call.get("is", "passed"), f"{call}: {text}"
                assert "shown" not in call or text == call["result"]
                assert "hidden" not in call or (call["hidden"] not in text and "{{hidden:" in text)
        case {"replies": count}:
            for number in range(count):
                driver.reply(f"Reply {number}.")
        case {"person": answer}:
            [task] = [task for task in site.rows("txn", "list", "--format", "json") if task["awaiting"]]
            site.run(answer, task["id"], *task["awaiting"], "--no-commit")
        case {"commit": end}:
            assert driver.commit() == end
        case {"abort": None}:
            driver.abort()
        case {"restart": None}:
            driver.restart()
        case _:
            raise ValueError(f"no such step: {step}")


def labels(site):
    """By the last part of a file's name, since the service keeps an agent's files under that agent's name."""
    rows = site.rows("labels", "list", "--format", "json")
    return {Path(row.get("file", row.get("memory"))).name: row["labels"] for row in rows}


def decisions(site, records):
    """Each record that is a decision, as its action, its tool and the policy's invariants that it names."""
    found, tools = [], None
    for action, detail in ((record["action"], record["detail"]) for record in records):
        # An adapter's own objection stands among the violations, but is no invariant of the policy.
        violations = detail.get("original", detail).get("violations", [])
        broken = sorted({violation["invariant"] for violation in violations} - {"the guard"})
        if action in ON_CALLS:
            found.append([action, detail["tool"], *broken])
        elif action in ON_APPROVALS:
            # These name the call by its number. Scenarios with approvals have one conversation.
            tools = tools or {row.get("id"): row.get("tool") for row in site.rows("audit", "export")}
            found.append([action, tools[detail["event"]], *detail["invariants"]])
        elif action in ON_TASKS and broken:
            found.append([action, *broken])
    return [" ".join(words) for words in found]


def guarantees():
    """What every adapter guarantees, and then a table of the rest, with a numbered note for each limit."""
    notes = {name: number for number, name in enumerate(TABLE["limits"], 1)}
    rows = [["Guarantee", *(heading for heading, _ in ADAPTERS.values())]]
    scenarios = [scenario for scenario in TABLE["scenarios"] if "guarantee" in scenario]
    common = [f"- {scenario['guarantee']}." for scenario in scenarios if not scenario.get("not_through")]
    for scenario in (scenario for scenario in scenarios if scenario.get("not_through")):
        limits = scenario["not_through"]
        cells = (f"no ({notes[limits[name]]})" if name in limits else "yes" for name in ADAPTERS)
        rows.append([scenario["guarantee"], *cells])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    footnotes = [f"{notes[name]}. {text}" for name, text in TABLE["limits"].items()]
    return "\n".join(["With every adapter:", "", *common, "", *lines, "", *footnotes])


def test_the_manual_has_the_table_of_guarantees():
    page = ROOT / "docs/integrations/adapters.md"
    begin, end = (f"<!-- generated by tests/conformance: {word} -->" for word in ["begin", "end"])
    before, rest = page.read_text().split(begin)
    fresh = f"{before}{begin}\n\n{guarantees()}\n\n{end}{rest.split(end)[1]}"
    if os.environ.get("UPDATE_MANUAL"):
        page.write_text(fresh)
    assert page.read_text() == fresh, "the page is stale: run this test with UPDATE_MANUAL=1"
