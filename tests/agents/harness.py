"""The real Claude Code and Codex, each with a home folder of its own, headless against a scripted model."""

import json
import subprocess

from installation import PATIENCE, ROOT, Installation
from model import Model

PACKAGES = (ROOT / "target/agents/node_modules").resolve()


class Agent(Installation):
    """`name` is Tidegate's for it, and `words` start it on a prompt."""

    def __init__(self, top):
        super().__init__(top)
        self.home, self.model = top / "home", Model()
        self.home.mkdir()
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"
        subprocess.run(["git", "init", "--quiet", self.work], check=True, env=self.env)

    def __exit__(self, *_):
        self.model.close()

    def put(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def link(self, name, program):
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin" / name).symlink_to(program)

    def install_hooks(self, *options):
        self.run("hook", "install", self.name, "--linger", "0s", *options)

    def play(self, prompt, *script):
        """Runs it on the real files as the model follows the script. Gives what the model was told."""
        self.model.play(script)
        options = {"cwd": self.work, "env": self.env, "capture_output": True, "text": True, "input": ""}
        done = subprocess.run([*self.words, *self.trusting, prompt], timeout=PATIENCE, **options)
        assert done.returncode == 0 and "Done." in done.stdout, done.stdout + done.stderr
        return self.model.results

    def play_whole(self, prompt, *script, options=()):
        """The same as one transaction. Also gives how `tidegate run` ended."""
        self.model.play(script)
        done = self.attempt("run", "--agent", self.name, *options, "--", *self.words, prompt)
        assert "Done." in done.stdout, done.stdout + done.stderr
        return self.model.results, done


class ClaudeCode(Agent):
    name, trusting = "claude-code", ()
    words = ("claude", "--allowedTools", "Bash,Read,Edit,Write,Grep,WebFetch", "--print")

    def __init__(self, top):
        super().__init__(top)
        self.link("claude", next(PACKAGES.glob("@anthropic-ai/claude-code-*/claude")))
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        self.login = self.home / ".claude/.credentials.json"
        token = {"accessToken": LOGIN, "refreshToken": "r", "expiresAt": 2**42, "scopes": ["user:inference"]}
        self.put(self.login, json.dumps({"claudeAiOauth": token}))

    def shell(self, command):
        return "Bash", {"command": command}


class Codex(Agent):
    name, trusting = "codex", ("--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access")
    words = ("codex", "exec")

    def __init__(self, top):
        super().__init__(top)
        self.link("codex", PACKAGES / "@openai/codex/bin/codex.js")
        self.login = self.home / ".codex/auth.json"
        self.put(self.login, json.dumps({"OPENAI_API_KEY": LOGIN}))
        self.put(self.home / ".codex/config.toml", CODEX_SETTINGS.format(url=self.model.url))

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000}


LOGIN = "login-7f3a9c1e5b2d8046"
CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
requires_openai_auth = true

[analytics]
enabled = false

[features]
apps = false
plugins = false
"""
