"""Lists the tools of the vendors' real servers, and compares them with the packs.

    servers.py TIDEGATE FOLDER

It installs the newest servers in FOLDER, and starts each with a dummy token and no network. GitHub's is no
package, so to include it, save its list as FOLDER/github.json. The names that it finds replace those in
`tools.txt`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

NAMES = Path(__file__).with_name("tools.txt")
PACKS = ["github", "slack", "atlassian", "notion", "stripe", "playwright"]
# Later versions of Stripe's package only relay to its hosted server.
NPM = [
    "@modelcontextprotocol/server-slack",
    "@notionhq/notion-mcp-server",
    "@playwright/mcp",
    "@stripe/mcp@0.2.5",
]
NPM += ["@sentry/mcp-server", "@hubspot/mcp-server"]
CAPABILITIES = "vision,pdf,devtools,testing,storage,network,config"
COMMANDS = {
    "slack": "node_modules/.bin/mcp-server-slack",
    "atlassian": "venv/bin/mcp-atlassian",
    "notion": "node_modules/.bin/notion-mcp-server",
    "stripe": "node node_modules/@stripe/mcp/dist/index.js --tools=all --api-key=sk_test_dummy",
    "playwright": "node_modules/.bin/playwright-mcp --caps " + CAPABILITIES,
    "sentry": "node_modules/.bin/sentry-mcp --access-token=dummy",
    "hubspot": "node_modules/.bin/mcp-hubspot",
}
TOKENS = "SLACK_BOT_TOKEN SLACK_TEAM_ID NOTION_TOKEN PRIVATE_APP_ACCESS_TOKEN"
TOKENS += " JIRA_PERSONAL_TOKEN CONFLUENCE_PERSONAL_TOKEN"
SETTINGS = {"JIRA_URL": "https://jira.example", "CONFLUENCE_URL": "https://wiki.example", "TOOLSETS": "all"}


def install(folder: Path) -> None:
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *NPM], check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", "--upgrade", "mcp-atlassian"], check=True)


def list_tools(binary: str, folder: Path, command: str) -> str:
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "TIDEGATE_HOME": str(folder / "state")}
    variables |= dict.fromkeys(TOKENS.split(), "dummy") | SETTINGS
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    words = [*offline, binary, "mcp", "--list-tools", "--timeout", "4m", "--", *command.split()]
    return subprocess.run(
        words, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def names(pack: str, tools: list[dict[str, Any]]) -> list[str]:
    return [" ".join([pack, tool["name"], *tool["inputSchema"].get("properties", {})]) for tool in tools]


def main(binary: str, folder: Path) -> int:
    install(folder)
    for name, command in COMMANDS.items():
        (folder / f"{name}.json").write_text(list_tools(binary, folder, command))
    lines, status = NAMES.read_text().splitlines(), 0
    for pack in PACKS:
        listed = folder / f"{pack}.json"
        if listed.exists():
            lines = [line for line in lines if not line.startswith(f"{pack} ")]
            lines += names(pack, json.loads(listed.read_text())["tools"])
            print(f"packs.{pack}", flush=True)
            status |= subprocess.run(
                [binary, "lint", "--bound=1", "--allow=lint::unknown_destination", f"packs.{pack}", listed],
                check=False,
            ).returncode
    NAMES.write_text("".join(f"{line}\n" for line in sorted(lines)))
    return status


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve()))
