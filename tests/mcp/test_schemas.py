"""Output schemas, which the official clients hold each result to."""

import json
import sys

import pytest
from harness import HERE, text
from test_reference import by_python, by_typescript

SERVER = ["--", sys.executable, str(HERE / "shaped.py")]
READ = "{ capability: data.read, args: { note: { type: text }, text: { type: text } } }"


@pytest.fixture(autouse=True)
def specs(place):
    place.mode = []
    reads = "".join(f"{name}: {READ}\n" for name in ("plain", "record", "several", "worded", "strict"))
    place.rules("", reads + "private: { capability: data.read, result: { count: secret } }")


def test_a_schema_is_listed_unless_the_spec_hides_a_field(place):
    place.env["DESK_TOOLS"] = "private"
    tools = place.connect().tools()
    assert [name for name, tool in tools.items() if "outputSchema" not in tool] == ["private"]
    assert tools["lookup"]["outputSchema"] == {"type": "object", "required": ["id"]}


@pytest.mark.parametrize(("client", "era"), [(by_python, "modern"), (by_typescript, "legacy")])
def test_each_result_meets_its_schema_with_its_secrets_hidden(place, client, era):
    calls = [
        ("record", {"note": "Hello"}),
        ("worded", {"text": '{"count": 2}', "note": "Hello"}),
        *((name, {"note": "It is TOKEN ."}) for name in ("plain", "record", "several")),
        ("worded", {"text": "Here you are.", "note": "It is TOKEN ."}),
        ("private", {"note": "Hello"}),
        ("worded", {"text": '{"count": 2}', "note": "It is TOKEN ."}),
        ("strict", {}),
    ]
    *fitting, unread, unfit = results = client(place, ["mcp", *place.policy, *SERVER], calls, era)
    assert "ghp_" not in json.dumps(results) and not any(result["isError"] for result in fitting)
    whole, beside, plain, record, several, worded, _ = (result["structuredContent"] for result in fitting)
    assert whole == beside == {"note": "Hello", "count": 2}
    assert plain == {"result": text(fitting[2])} and several["result"][0] == "first"
    assert record["note"].startswith("It is ") and worded["note"].startswith("It is ")
    for result in unread, unfit:
        assert result["isError"] and text(result).startswith("The call succeeded, so do not repeat it.")
