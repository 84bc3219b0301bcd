"""Hooks in managed settings run without being trusted, and whatever the user's own settings say."""

import shutil


def test_a_user_cannot_switch_managed_hooks_off(agent):
    etc = agent.top / "root/etc"
    agent.run("hook", "install", agent.name, "--scope", "managed", "--root", etc.parent, "--linger", "0s")
    for name in ("passwd", "group", "hosts"):
        shutil.copy(f"/etc/{name}", etc)
    agent.put(agent.home / ".claude/settings.json", '{"disableAllHooks": true}')
    if agent.name == "codex":
        with open(agent.home / ".codex/config.toml", "a") as settings:
            settings.write("hooks = false\n")
    # Only the agent sees that folder as /etc.
    agent.words = ("bwrap", "--dev-bind", "/", "/", "--bind", str(etc), "/etc", *agent.words)
    agent.trusting = ()

    passed, refused = agent.play(
        "Tidy up.", agent.shell("echo one$((1+1))"), agent.shell("tidegate approve 1")
    )
    assert "one2" in passed and "Tidegate's own commands" in refused
