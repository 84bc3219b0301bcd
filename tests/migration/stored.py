"""What the writer of a release's fixtures shares with the tests that read them."""

import json
import subprocess
import sys
from pathlib import Path

from installation import ROOT, TIDEGATE, Installation, Service
from postgres_server import sql

HERE = Path(__file__).parent
RELEASES = HERE / "releases"
RELEASE_NAMES = sorted(folder.name for folder in RELEASES.glob("*"))
POLICY = ["--policy", "/srv/policy"]
SERVER = ["--servers", "/srv/servers.json"]
# The hooks start no resident process, which would outlive the sandbox of its command.
HOOK = [*POLICY, "--linger", "0s"]
CENTURY = "36500d"
MODES = ["stop", "refuse", "repair", "hold_for_repair"]
TOOLS = {"invoice": "Gets the invoice.", "mail": "Sends a mail."}
DELIVERIES = ["service", "client"]


class Mounted(Installation):
    """An installation whose commands see its folder as /srv, on a host called `fixture`.

    Stored data holds full paths, some under signatures. So it is written and read at this one place.
    """

    def __init__(self, top, store=None, binary=TIDEGATE):
        super().__init__(top, store)
        self.sandbox = [
            *["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--unshare-uts", "--hostname", "fixture"],
            *["--bind", str(top), "/srv", "--chdir", "/srv/work", "--tmpfs", "/srv/bin"],
            *["--ro-bind", str(binary), "/srv/bin/tidegate"],
            *["--ro-bind", str(ROOT / "tests/support/mcp_server.py"), "/srv/bin/server"],
        ]
        self.program = [*self.sandbox, "/srv/bin/tidegate"]
        self.env |= {"HOME": "/srv/home", "TIDEGATE_HOME": "/srv/state"}

    def seen(self, path):
        return "/srv" / path.relative_to(self.top)

    def serve(self):
        """Under the policy that the store has in force."""
        return Service(self, "--lifetime", CENTURY, "--lease", CENTURY)

    def before(self, session, tool, *options, mode="bypassPermissions", **arguments):
        """The hook's decision on a call. In this mode nobody can be asked, so a hold is a denial."""
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": tool, "permission_mode": mode}
        return self.hook(session, "PreToolUse", *HOOK, *options, **call)[0]

    def offer_tools(self, **descriptions):
        """Writes the servers file, for a server with the usual tools and these changes to them."""
        server = {"command": "/srv/bin/server", "env": {"TOOLS": json.dumps(TOOLS | descriptions)}}
        (self.top / "servers.json").write_text(json.dumps({"mcpServers": {"office": server}}))


def unpack(release, top, postgres=None):
    """An installation with what that release stored, in SQLite or else in a new database of this server.

    Its `notes` are what the writer noted: the ids of the `tasks`, the `tokens`, and what was `shown`.
    """
    top.mkdir()
    archive = RELEASES / release / ("postgres.tar.xz" if postgres else "sqlite.tar.xz")
    subprocess.run(["tar", "--no-same-owner", "-xpJf", archive, "-C", top], check=True)
    site = Mounted(top, postgres and postgres.new_database())
    site.notes = json.loads((top / "notes.json").read_text())
    if postgres:
        sql(site.env["TIDEGATE_STORE"], (RELEASES / release / "postgres.sql").read_text())
    prolong(site, "proxy, left")
    return site


def prolong(site, name):
    """Gives a task a century, where the writer could not: the proxy keeps a client's work for one day."""
    for shown in ("review", "view"):
        site.notes["shown"]["transactions"][name][shown]["expires"] = "2126-12-06T08:03:47.206Z"
    update = f"UPDATE transactions SET expires = 4952217827206 WHERE id = '{site.notes['tasks'][name]}'"
    if store := site.env.get("TIDEGATE_STORE"):
        sql(store, update)
    else:
        # Closing the database would fold in the write-ahead log that the release left.
        script = "db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2]); db.commit(); os._exit(0)"
        command = [sys.executable, "-c", f"import os, sqlite3, sys; {script}"]
        subprocess.run([*command, site.top / "state/journal.sqlite", update], check=True)


def verify(site):
    """The audit log is sound, and still holds all that it did, under the same key."""
    site.run("audit", "verify", "--head", site.notes["audit"]["head"], f"--key={site.notes['audit']['key']}")


def shown(site, tasks, tokens):
    """All that the command and the service show of the store and of these transactions, apart from prose."""
    service = site.serve()
    views = {name: service.ok(tokens["approver"], "GET", f"transactions/{id}") for name, id in tasks.items()}
    policy = service.ok(tokens["approver"], "GET", "policy")
    service.process.kill()
    everything = {
        "transactions": {
            name: {
                "review": site.rows("txn", "show", id, "--format", "json")[0],
                "trace": site.rows("audit", "export", id, "--with-secrets"),
                "view": views[name],
            }
            for name, id in tasks.items()
        },
        "diff": site.run("txn", "diff", tasks["run, held"]),
        "labels": site.rows("labels", "list", "--format", "json"),
        "policy": policy,
        "tokens": site.run("token", "list").splitlines(),
    }
    return without_prose(everything)


def without_prose(value):
    """Explanations are worked out afresh from the trace, and a later release may word them otherwise."""
    prose = {"advice", "evidence", "explanation", "lineage", "location", "message", "remark"}
    if isinstance(value, dict):
        return {key: without_prose(member) for key, member in value.items() if key not in prose}
    return [without_prose(item) for item in value] if isinstance(value, list) else value
