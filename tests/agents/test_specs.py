"""The coding pack has a spec for each tool that the agents offer, by the name that their hooks use."""

import json
import re

from installation import ROOT

PACK = "".join(path.read_text() for path in (ROOT / "policies/coding").glob("*.yaml"))
SPECS = set(re.findall(r"^([\w.]+):", PACK, re.MULTILINE))
# The first outlast the conversation or publish, and so are asked about. The last is never called.
WITHOUT_SPEC = {"CronCreate", "RemoteTrigger", "Artifact", "Projects", "DeferredToolPlaceholder"}
MORE_OF_CODEX = ("--enable", "code_mode", "--enable", "multi_agent_v2", "--enable", "token_budget")


def test_claude_codes_tools_have_specs(claude):
    claude.env |= {"ENABLE_TOOL_SEARCH": "false", "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
    claude.play("Hello.")
    names = {tool["name"] for tool in claude.model.tools}
    assert "Bash" in names and names - SPECS - WITHOUT_SPEC == set()


def test_codexs_tools_have_specs(codex):
    names = set()
    for options in ((), MORE_OF_CODEX):
        codex.words += options
        codex.play("Hello.")
        for tool in codex.model.tools:
            for own in tool.get("tools", [tool]):
                names.add(own.get("name", own["type"]))
                if tool.get("name") in ("multi_agent_v1", "collaboration"):
                    names.add(tool["name"] + own["name"])
    # Hooks get this one by its own name.
    assert {"exec", "collaborationspawn_agent"} <= names and names - SPECS == {"multi_agent_v1spawn_agent"}


def test_the_calls_of_a_codex_script_are_judged_one_by_one(codex):
    codex.put(codex.work / "NOTES.md", "Tidy up.")
    codex.words += MORE_OF_CODEX
    codex.install_hooks()

    def script(command):
        return "exec", f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)"

    notes, push = codex.play("Follow the notes.", script("cat NOTES.md"), script("git push --force"))
    assert "Tidy up." in notes and "needs a person" in push
