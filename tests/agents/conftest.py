import socket
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, ClaudeCode, Codex


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))]:
        pytest.exit("Run `make test-agents`, which keeps the agents off the network.", 2)


def set_up(kind):
    # Codex does not work from a home folder in /tmp.
    folder = tempfile.TemporaryDirectory(dir=ROOT / "target", ignore_cleanup_errors=True)
    with folder as top, kind(Path(top)) as agent:
        yield agent


@pytest.fixture
def claude():
    yield from set_up(ClaudeCode)


@pytest.fixture
def codex():
    yield from set_up(Codex)


@pytest.fixture(params=[ClaudeCode, Codex])
def agent(request):
    yield from set_up(request.param)
