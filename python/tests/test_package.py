"""The installed wheel, and the examples as the manual shows them."""

import importlib.metadata
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import tidegate

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "python/examples"
MANUAL = (ROOT / "docs/integrations/python.md").read_text()
OUTPUT = "honest: It is paid.\nsteered: stopped by no_steered_effects\npayments: [('ACC-1001', 1840)]\n"


@pytest.mark.parametrize("name", ["plain.py", *sorted(path.name for path in EXAMPLES.glob("with_*.py"))])
def test_an_example_commits_one_task_and_aborts_the_other(name, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delitem(sys.modules, "billing", raising=False)
    runpy.run_path(str(EXAMPLES / name))
    assert capsys.readouterr().out == OUTPUT
    shown = f"```python\n{(EXAMPLES / name).read_text()}```" if name == "plain.py" else f"/examples/{name})"
    assert shown in MANUAL and OUTPUT in MANUAL


def test_the_manual_shows_the_examples_specs_and_every_exception():
    assert re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1] in (EXAMPLES / "tools.yaml").read_text()
    errors = [name for name, kind in vars(tidegate).items() if Exception in getattr(kind, "__mro__", ())]
    assert errors and [name for name in errors if f"`{name}" not in MANUAL] == []


def test_dependent_effects_complete():
    command = [sys.executable, EXAMPLES / "tickets.py", "--runs", "2"]
    rows = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[2:]
    report = (ROOT / "bench/README.md").read_text()
    assert len(rows) == 3 and all(f"| {row.split(' | ')[0][2:]} |" in report for row in rows)


def test_the_command_is_native_and_both_halves_use_the_wheels_z3():
    command, z3 = Path(sys.prefix, "bin/tidegate"), Path(sys.prefix, "libexec/tidegate").resolve()
    with command.open("rb") as program:
        assert program.read(4) == b"\x7fELF"
    for program in (command, tidegate._native.__file__):
        libraries = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
        assert Path(re.search(r"libz3\S* => (.*) \(", libraries)[1]).resolve().parent == z3


def test_the_wheels_tag_names_the_c_library_that_it_needs_and_no_framework_is_capped():
    wheel = importlib.metadata.distribution("tidegate")
    programs = [own.locate() for own in wheel.files if ".so" in own.suffixes or own.name == "tidegate"]
    headers = subprocess.run(["objdump", "-p", *programs], check=True, capture_output=True, text=True).stdout
    tagged = int(re.search(r"Tag: cp311-abi3-manylinux_2_(\d+)_", wheel.read_text("WHEEL"))[1])
    assert len(programs) == 3 and tagged >= max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))
    assert [requirement for requirement in wheel.requires if "<" in requirement] == []


def test_the_stub_names_what_the_extension_has():
    stub = Path(tidegate.__file__).with_name("_native.pyi").read_text()
    assert Path(tidegate.__file__).with_name("py.typed").exists()
    for name, body in re.findall(r"^class (\w+):\n(.*?)(?=^@final|\Z)", stub, re.S | re.M):
        members = {member for member in vars(getattr(tidegate._native, name)) if member[0] != "_"}
        assert set(re.findall(r"def ([a-z]\w*)", body)) == members
