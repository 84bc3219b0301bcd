"""Builds the wheel: maturin's extension, with the `tidegate` command and the Z3 library beside it.

They are installed as `bin/tidegate` and `libexec/tidegate/libz3.so.*`, and find each other by relative paths.
That is not under `lib`, which `pip install --target` leaves out.
`TIDEGATE_PROFILE=dev` makes a debug build from what `cargo test` has built.
"""

import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]

# As in pyproject.toml.
DATA = Path("target/tidegate.data")

# It would warn that it is not the backend.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if sys.platform != "linux":
        raise SystemExit("Tidegate's Python package can be built only on Linux.")
    if shutil.which("cargo") is None:
        raise SystemExit("Building Tidegate needs Rust, and `cargo` was not found. See https://rustup.rs.")
    profile = os.environ.get("TIDEGATE_PROFILE", "release")
    options = ["--profile", profile, *(["--features", "tidegate-python/tested"] if profile == "dev" else [])]
    z3 = Path(os.environ.get("Z3_LIBRARY_PATH_OVERRIDE") or _z3_of_wheel())
    os.environ["Z3_LIBRARY_PATH_OVERRIDE"] = str(z3)
    # Where pip has not isolated the build, the tools are beside this Python.
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")

    _empty(DATA)
    command, libraries = DATA / "scripts/tidegate", DATA / "data/libexec/tidegate"
    command.parent.mkdir()
    libraries.mkdir(parents=True)
    _output("strip", "--strip-debug", "-o", str(command), _build_command(options))
    # In place of the folder that it was built against, which may be a temporary one. The second is
    # Z3's place in the archive, where auditwheel looks.
    places = "$ORIGIN/../libexec/tidegate:$ORIGIN/../data/libexec/tidegate"
    _output("patchelf", "--set-rpath", places, str(command))
    needed = _output("patchelf", "--print-needed", str(command)).split()
    soname = next(name for name in needed if name.startswith("libz3"))
    shutil.copy(z3 / soname, libraries)

    options += ["--compatibility", _platform_tag(command, z3 / soname)]
    if profile == "dev":
        options += ["--strip", "--compression-method", "stored"]
    arguments = [*options, *maturin.get_maturin_pep517_args(config_settings)]
    return str(maturin.build_wheel(wheel_directory, {"maturin.build-args": arguments}, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    _empty(DATA)
    return str(maturin.build_sdist(sdist_directory, config_settings))


def _build_command(options: list[str]) -> str:
    """With both packages selected, the library is built as the extension needs it, and so only once."""
    selection = ["--package", "tidegate", "--package", "tidegate-python", "--bin", "tidegate"]
    report = _output(
        "cargo", "build", "--locked", "--message-format=json-render-diagnostics", *selection, *options
    )
    built = (json.loads(line).get("executable") for line in report.splitlines())
    return str(next(path for path in built if path))


def _platform_tag(*programs: Path) -> str:
    """The oldest manylinux with every symbol that they need. The extension needs what the command does."""
    headers = _output("objdump", "-p", *map(str, programs))
    glibc = [int(minor) for minor in re.findall(r"\bGLIBC_2\.(\d+)", headers)]
    if not glibc:
        return "linux"
    # The C++ library of manylinux_2_28 will do for Z3's own wheel. Another build may need this machine's.
    is_recent = any(int(patch) > 24 for patch in re.findall(r"\bGLIBCXX_3\.4\.(\d+)", headers))
    least = int(platform.libc_ver()[1].split(".")[1]) if is_recent else 28
    return f"manylinux_2_{max(least, *glibc)}"


def _z3_of_wheel() -> Path:
    package = importlib.util.find_spec("z3")
    if package is None or package.origin is None:
        raise SystemExit("Z3 was not found. Install z3-solver, or set Z3_LIBRARY_PATH_OVERRIDE.")
    return Path(package.origin).parent / "lib"


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
