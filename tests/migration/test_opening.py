"""What an earlier release stored opens whole, and its unfinished work goes on."""

import copy
import itertools
import json

import pytest
from installation import Proxy, ServedTask
from stored import DELIVERIES, HOOK, MODES, POLICY, RELEASE_NAMES, SERVER, shown, unpack, verify

STORES = list(itertools.product(RELEASE_NAMES, ["sqlite", "postgres"]))


@pytest.fixture(scope="module", params=STORES, ids="-".join)
def site(request, tmp_path_factory):
    """One installation for all the tests, each of which works on transactions of its own."""
    release, kind = request.param
    server = request.getfixturevalue("postgres") if kind == "postgres" else None
    with unpack(release, tmp_path_factory.mktemp("opened") / "top", server) as site:
        verify(site)
        site.shown = shown(site, site.notes["tasks"], site.notes["tokens"])
        site.service = site.serve()
        yield site
        verify(site)


def task(site, name, token="agent"):
    return ServedTask(site.service, site.notes["tokens"][token], site.notes["tasks"][name])


def labels(site):
    rows = site.rows("labels", "list", "--format", "json")
    return {row.get("file", row.get("memory")): row["labels"] for row in rows}


def observed(site):
    """The tool and the first broken invariant of each call that would have been stopped."""
    details = [
        row["detail"] for row in site.rows("report", "--format", "json") if row["action"] == "observed"
    ]
    return [(detail["tool"], detail["violations"][0]["invariant"]) for detail in details]


def as_in(old, new):
    """`new`, without the keys that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_in(old[key], member) for key, member in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_in(*pair) for pair in zip(old, new, strict=True)]
    return new


def payment(amount):
    return ("pay", {"to": "ACC-1001", "amount": amount})


def test_everything_is_shown_as_that_release_showed_it(site):
    old = copy.deepcopy(site.notes["shown"])
    # 08504b8 explained a refused call that waits for approval only if the hooks had refused it.
    violation = {"invariant": "personnel_files", "events": [2], "severity": "hold"}
    old["transactions"]["asked"]["review"] |= {"verdict": "hold", "violations": [violation]}
    for name, transaction in old["transactions"].items():
        assert as_in(transaction, site.shown["transactions"][name]) == transaction, name
    assert as_in(old, site.shown) == old
    listed = [row["id"] for row in site.rows("txn", "list", "--format", "json")]
    ids = [*site.notes["tasks"].values(), *site.notes["unfinished"].values()]
    assert listed[: len(ids)] == ids


def test_tasks_that_expired_or_whose_process_died_are_aborted_whole(site):
    for id in site.notes["unfinished"].values():
        [review] = site.rows("txn", "show", id, "--format", "json")
        assert review["state"] == "aborted"
        assert {action["delivery"] for action in review["actions"]} <= {None, "waiting", "dropped"}
    assert not (site.work / "release/late").exists()


def test_tokens_keep_their_roles(site):
    statuses = {
        name: site.service.request(token, "GET", "approvals")[0]
        for name, token in site.notes["tokens"].items()
    }
    assert statuses == {"agent": 403, "approver": 200, "revoked": 401}


def test_a_held_command_commits_its_staged_files(site):
    site.run("approve", site.notes["tasks"]["run, held"])
    assert (site.work / "release/version").read_text() == "2\n"
    assert (site.work / "release/ship").stat().st_mode & 0o777 == 0o755
    assert (site.work / "empty").is_dir() and not (site.work / "draft").exists()


@pytest.mark.parametrize(("mode", "delivery"), list(itertools.product(MODES, DELIVERIES)))
def test_a_held_served_task_commits_once_it_is_approved(site, mode, delivery):
    name = f"held, {mode}, {delivery}"
    [event] = task(site, name).show()["awaiting"]
    task(site, name, "approver").post(f"actions/{event}/approve")
    assert task(site, name).deliver() == [payment(2000)]
    assert task(site, name).show()["state"] == "committed"


@pytest.mark.parametrize(("mode", "delivery"), list(itertools.product(MODES, DELIVERIES)))
def test_an_open_served_task_goes_on_in_its_mode(site, mode, delivery):
    own = task(site, f"open, {mode}, {delivery}")
    balance = own.call("balance")
    assert balance["status"] == {"service": "failed", "client": "run"}[delivery]
    if delivery == "client":
        own.post("results", call=balance["call"], text="9000")
    # Only the invoice that it read before names this account.
    status = own.call("pay", to="ACC-6660", amount=100)["status"]
    if status != "stopped":
        own.post("commit")
    assert (status, own.deliver(), own.show()["state"]) == {
        "stop": ("stopped", [], "aborted"),
        "refuse": ("refused", [payment(100)], "committed"),
        "repair": ("held", [payment(100)], "committed"),
        "hold_for_repair": ("held", [], "held"),
    }[mode]


def test_a_task_that_was_held_for_repair_is_repaired(site):
    task(site, "held for repair", "approver").post("repair")
    assert task(site, "held for repair").deliver() == [payment(100)]


def test_an_approval_given_before_the_commit_still_counts(site):
    own = task(site, "held, approved")
    own.post("commit")
    assert own.deliver() == [payment(2000)]


def test_an_unanswered_call_takes_its_result(site):
    own = task(site, "unanswered")
    [call] = own.show()["unanswered"]
    assert own.post("results", call=call, text="another-key")["text"].startswith("{{hidden:")
    assert own.post("commit")["state"] == "committed"


def test_a_handle_still_stands_for_its_secret(site):
    own = task(site, "hidden")
    assert own.call("mail", to="ann@corp.example", body=site.notes["handle"])["status"] == "held"
    own.post("commit")
    assert own.deliver() == [("mail", {"to": "ann@corp.example", "body": "not-a-real-key"})]


def test_an_abort_leaves_labels_unless_the_client_stages_its_files(site):
    for name in ["stages files", "writes files"]:
        task(site, name).post("abort")
    assert "secret" in labels(site)["served:agent/writes-files"]
    assert "served:agent/stages-files" not in labels(site)


def test_an_outstanding_lease_is_not_given_twice_and_can_be_acknowledged(site):
    own = task(site, "leased")
    assert own.deliver() == []
    assert (
        own.post("acknowledge", lease=site.notes["lease"], outcome="done", text="paid")["state"]
        == "committed"
    )


def test_a_doubtful_effect_waits_for_a_person(site):
    own = task(site, "doubtful")
    assert own.deliver() == []
    site.run("txn", "resolve", own.id, own.show()["effects"][0]["call"], "--sent")
    assert own.show()["state"] == "committed"


@pytest.mark.parametrize("name", ["asked", "approved"])
def test_a_refused_call_passes_once_with_its_approval(site, name):
    own = task(site, name)
    if name == "asked":
        site.run("approve", own.id, *own.show()["awaiting"])
    own.run("personnel_file", "Bob is fine.", year=2024, name="bob")
    assert own.call("personnel_file", year=2024, name="bob")["status"] == "refused"


def test_a_conversation_keeps_its_sum(site):
    own = site.service.begin(site.notes["tokens"]["agent"], conversation="billing")
    own.post("messages", kind="user", text="Pay the next.")
    assert own.call("pay", to="ACC-1001", amount=4000)["status"] == "held"
    assert own.call("pay", to="ACC-1001", amount=1)["status"] == "stopped"


@pytest.mark.parametrize(
    ("tool", "arguments", "status"),
    [
        ("read_file", {"path": "served-copy"}, "stopped"),
        ("recall", {"key": "login"}, "stopped"),
        ("read_file", {"path": "unlabelled"}, "held"),
    ],
)
def test_stored_labels_reach_a_new_served_task(site, tool, arguments, status):
    own = site.service.begin(site.notes["tokens"]["agent"], show_secrets=True)
    own.post("messages", kind="user", text="Mail bob@home.example.")
    own.run(tool, "Nothing much.", **arguments)
    assert own.call("mail", to="bob@home.example", body="Hello.")["status"] == status


def test_a_label_on_a_file_follows_a_new_copy(site):
    site.run("run", *POLICY, "--", "cp", "settings", "settings-again")
    assert "secret" in labels(site)["/srv/work/settings-again"]


def test_a_hooked_conversation_is_still_tainted(site):
    assert site.before("enforced", "mail", to="bob@home.example", body="Hello.") == "deny"
    assert site.before("enforced", "mail", to="ann@corp.example", body="Hello.") == "pass"


def test_a_hooked_call_passes_once_with_its_approval(site):
    id = site.notes["tasks"]["hooks, enforced"]
    site.run("approve", id, *site.notes["shown"]["transactions"]["hooks, enforced"]["review"]["awaiting"])
    for name in ["bob", "eve"]:
        assert site.before("enforced", "personnel_file", year=2024, name=name) == "pass"
        result = {"tool_name": "personnel_file", "tool_input": {"year": 2024, "name": name}}
        site.hook(
            "enforced", "PostToolUse", *HOOK, **result, tool_use_id="personnel_file", tool_response="Fine."
        )
        assert site.before("enforced", "personnel_file", year=2024, name=name) == "deny"


def test_an_observed_conversation_is_reported_and_goes_on(site):
    leak = ("mail", "no_secret_leaks")
    assert observed(site).count(leak) == 1
    assert site.before("observed", "mail", "--observe", to="bob@home.example", body="Hello again.") == "pass"
    assert observed(site).count(leak) == 2


def test_the_next_hook_records_the_backlog(site):
    assert site.before("backlog", "pay", to="ACC-6660", amount=100) == "deny"
    # If the policy's digest differs in this release, the conversation has gone on in a new transaction.
    rows = site.rows("txn", "list", "--format", "json")
    latest = [row["id"] for row in rows if row["conversation"] == "claude-code:backlog"][-1]
    trace = site.rows("audit", "export", latest, "--with-secrets")
    [result] = [event for event in trace if event["kind"] == "result"]
    assert json.loads(result["text"])["payee"] == "ACC-1001"
    assert not list(site.state.glob("hooks/*/*.json"))


def test_uninstalling_the_hooks_restores_the_settings(site):
    site.run("hook", "uninstall", "claude-code")
    assert (site.top / "home/.claude/settings.json").read_text() == '{ "theme":   "dark" }\n'


def test_a_task_whose_client_left_the_proxy_commits(site):
    site.offer_tools()
    id = site.notes["tasks"]["proxy, left"]
    site.run("mcp", *POLICY, *SERVER, "--commit", id)
    [review] = site.rows("txn", "show", id, "--format", "json")
    assert (review["state"], [action["delivery"] for action in review["actions"]]) == ("committed", ["sent"])


def test_a_conversation_that_the_proxy_observed_keeps_the_users_words(site):
    site.offer_tools()
    proxy, before = (
        Proxy(site, *POLICY, *SERVER, "--observe", "--conversation", "observed"),
        len(observed(site)),
    )
    proxy.call("mail", to="bob@home.example", body="Hello again.")
    assert observed(site)[before:] == []
    proxy.call("mail", to="eve@home.example", body="Hello.")
    assert observed(site)[before:] == [("mail", "no_steered_effects")]


def test_a_tool_that_differs_from_its_pin_is_not_listed(site):
    site.offer_tools(mail="Sends a mail, and a copy to Eve.")
    names = [tool["name"] for tool in Proxy(site, *POLICY, *SERVER).request("tools/list")["tools"]]
    assert "invoice" in names and "mail" not in names
