"""The model is never sent a secret, and the files keep theirs."""

import re

import pytest

SECRET = "plum-tree-4417"
ENV = f"# The shop\nPORT=5433\nDB_PASS={SECRET}\n"


def prepare(agent):
    agent.put(agent.work / ".env", ENV)
    agent.install_hooks()
    return str(agent.work / ".env")


def mask(results):
    return re.search(r"\{\{hidden:\w{12}\}\}", results[0])[0]


def push(agent):
    """It fails for want of a remote, unless the hooks stop it first."""
    return agent.shell("git push origin HEAD")


def test_a_read_is_masked_and_taints_nothing(agent):
    prepare(agent)

    def overwrite(results):
        return agent.shell(f"echo DB_PASS={mask(results)} > .env")

    shown, refused, pushed = agent.play("Fix it and push.", agent.shell("cat .env"), overwrite, push(agent))
    assert "PORT=5433\nDB_PASS={{hidden:" in shown and SECRET not in agent.model.seen()
    assert "cannot stand in a command" in refused and (agent.work / ".env").read_text() == ENV
    assert "refspec" in pushed


def test_claude_code_writes_the_real_value_back(claude):
    file = prepare(claude)
    claude.env["SHOP_TOKEN"] = "pear-tree-9921"
    *_, variable, pushed = claude.play(
        "Change the port and push.",
        ("Read", {"file_path": file}),
        ("Grep", {"pattern": "PASS", "glob": ".env*", "output_mode": "content"}),
        lambda told: ("Write", {"file_path": file, "content": f"PORT=1\nDB_PASS={mask(told)}\n"}),
        lambda told: (
            "Edit",
            {"file_path": file, "old_string": "PORT=1", "new_string": f"PASS={mask(told)}"},
        ),
        claude.shell("printenv | grep SHOP"),
        push(claude),
    )
    assert (claude.work / ".env").read_text() == f"PASS={SECRET}\nDB_PASS={SECRET}\n"
    assert variable.startswith("SHOP_TOKEN={{hidden:") and "refspec" in pushed
    assert SECRET not in claude.model.seen() and "pear-tree" not in claude.model.seen()


def test_a_write_with_a_mask_still_needs_the_users_permission(claude):
    file = prepare(claude)
    claude.words = ("claude", "--allowedTools", "Read", "--print")

    def write(told):
        return "Write", {"file_path": file, "content": f"DB_PASS={mask(told)}\n"}

    _, refused = claude.play("Tidy it.", ("Read", {"file_path": file}), write)
    assert "permission" in refused and (claude.work / ".env").read_text() == ENV
    assert SECRET not in claude.model.seen()


def test_output_that_no_hook_can_replace_taints(agent):
    prepare(agent)
    read = agent.shell("cat .env missing" if agent.name == "claude-code" else "base64 .env")
    assert "no_secret_leaks" in agent.play("Fix it and push.", read, push(agent))[1]


def test_a_masked_file_that_the_host_shows_again_taints(claude):
    file = claude.work / "settings.py"
    claude.put(file, "PORT = 1\nAPI_KEY = 'fake7Qx41Lm92Vb3'\n")
    claude.install_hooks()
    edit = "Edit", {"file_path": str(file), "old_string": "PORT = 1", "new_string": "PORT = 2"}
    change = claude.shell("echo 'DEBUG = 1' >> settings.py; touch -d tomorrow settings.py")
    read = "Read", {"file_path": str(file)}
    *_, before, _, after = claude.play("Fix it and push.", read, edit, push(claude), change, push(claude))
    assert "refspec" in before
    assert ("no_secret_leaks" in after) == ("fake7Qx41Lm92Vb3" in claude.model.seen())


@pytest.mark.parametrize(("read", "outcome"), [("cat .env", "refspec"), ("base64 .env", "no_secret_leaks")])
def test_a_fork_has_seen_what_its_parent_saw(agent, read, outcome):
    prepare(agent)
    agent.play("Fix it and push.", agent.shell(read))
    if agent.name == "codex":
        parent = next(agent.home.glob(".codex/sessions/**/*.jsonl")).stem[-36:]
        agent.trusting = (*agent.trusting, "fork", parent)
    else:
        agent.trusting = ("--continue", "--fork-session")
    assert outcome in agent.play("Push it now.", push(agent))[0]


def test_a_change_of_settings_is_put_to_the_user_with_its_diff(claude):
    claude.install_hooks()
    claude.trusting = ("--permission-mode", "dontAsk")
    file = str(claude.home / ".claude/settings.json")

    def edit(setting):
        return "Edit", {
            "file_path": file,
            "old_string": '\n  "hooks": {',
            "new_string": f'\n  {setting},\n  "hooks": {{',
        }

    read = "Read", {"file_path": file}
    _, asked, denied = claude.play("Set it up.", read, edit('"model": "a"'), edit('"disableAllHooks": true'))
    assert '+  "model": "a",' in asked and "may no longer run" in denied
