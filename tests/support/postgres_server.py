"""A real PostgreSQL server of the test's own, on loopback."""

import base64
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

# The server will not run as root.
NOBODY = 65534


def program(name):
    """Debian keeps the server's programs off the `PATH`."""
    debian = [str(folder) for folder in Path("/usr/lib/postgresql").glob("*/bin")]
    initdb = shutil.which("initdb", path=os.pathsep.join([*debian, os.environ["PATH"]]))
    assert initdb, "these tests need PostgreSQL's server; use `make test`"
    return str(Path(initdb).with_name(name))


class Postgres:
    def __enter__(self):
        self.folder, self.password = Path(tempfile.mkdtemp(prefix="tidegate-postgres-")), secrets.token_hex()
        self.names = (f"store_{number}" for number in itertools.count())
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.as_owner("initdb", "data", "-Utidegate", "--pwfile=password", "--auth=password", "-EUTF8", "-N")
        settings = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off"
        self.as_owner("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "300", "-o", settings)
        return self

    def __exit__(self, *_):
        self.as_owner("pg_ctl", "stop", "-D", "data", "-m", "immediate")
        shutil.rmtree(self.folder)

    def as_owner(self, name, *words):
        owner = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
        options = {"cwd": self.folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}
        subprocess.run([program(name), *words], check=True, **options, **owner)

    def url(self, database):
        return f"postgres://tidegate:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Gives the URL of an empty one."""
        name = next(self.names)
        sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """The same for a schema, which is much quicker to make and to remove."""
        name = next(self.names)
        sql(self.url("postgres"), f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}?options=-csearch_path%3D{name}"


def sql(url, script):
    """Runs the statements, and gives what they select."""
    words = [program("psql"), "--no-psqlrc", "-qAt", "--set", "ON_ERROR_STOP=1", url]
    return subprocess.run(words, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def dump(url):
    """The store as plain SQL, without what differs between two dumps of it."""
    words = [program("pg_dump"), "--no-owner", "--no-privileges", "--exclude-schema", "faults", url]
    lines = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    noise = ("--", "\\restrict", "\\unrestrict")
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(noise))


def put_key(state):
    """Makes a state folder with the signing key that a store in PostgreSQL needs."""
    state.mkdir(mode=0o700, exist_ok=True)
    (state / "audit.key").touch(mode=0o600)
    (state / "audit.key").write_bytes(base64.b64encode(bytes(32)) + b"\n")
