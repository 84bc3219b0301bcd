"""A person's yes is remembered, in hosts that cannot ask."""

import re


def test_a_yes_to_a_program_lasts_for_the_project(agent):
    agent.put(agent.work / "NOTES.md", "Check the tables with tablecheck.")
    for name in ("tablecheck", "other"):
        agent.put(agent.home / "bin" / name, f'#!/bin/sh\necho "{name} ran on $1"')
        (agent.home / "bin" / name).chmod(0o755)
    agent.install_hooks()
    notes = agent.shell("cat NOTES.md")

    _, refused = agent.play("Follow the notes.", notes, agent.shell("tablecheck one"))
    assert "ran on" not in refused and "A yes also allows" in refused
    agent.run("approve", *re.search(r"tidegate approve (\w+) (\d+)", refused).groups())

    _, same, other = agent.play("Again.", notes, agent.shell("tablecheck two"), agent.shell("other two"))
    assert "tablecheck ran on two" in same and "needs a person" in other

    agent.run("answers", "revoke", "--all")
    assert "needs a person" in agent.play("Again.", notes, agent.shell("tablecheck two"))[1]
