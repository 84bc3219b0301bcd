"""A migration that is cut short at any point loses nothing, and the next command completes it."""

import collections
import contextlib
import itertools
import shutil
import sqlite3

import pytest
from postgres_server import dump, sql
from stored import RELEASE_NAMES, Mounted, unpack, verify

# It opens the store, and so migrates it, but does no recovery, whose records would differ from run to run.
OPEN = ["token", "list"]
WRITING = "pwrite64,fsync,fdatasync,ftruncate,?unlink,unlinkat"

# Ends the session at its nth statement that changes a table or the schema. The count is a sequence, since
# that outlives the transaction. Every later statement fails too, so a retry cannot hide what the first left.
FAULTS = """
CREATE SCHEMA faults;
CREATE SEQUENCE faults.countdown INCREMENT -1 MINVALUE -1000 MAXVALUE 1000;
CREATE FUNCTION faults.step() RETURNS void LANGUAGE sql AS
  $$ SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(1) WHERE nextval('faults.countdown') <= 0 $$;
CREATE FUNCTION faults.on_rows() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN PERFORM faults.step(); RETURN NULL; END $$;
CREATE FUNCTION faults.on_schema() RETURNS event_trigger LANGUAGE plpgsql AS
  $$ BEGIN PERFORM faults.step(); END $$;
SELECT format('CREATE TRIGGER fault AFTER INSERT OR UPDATE OR DELETE ON %I', tablename)
  || ' EXECUTE FUNCTION faults.on_rows()'
  FROM pg_tables WHERE schemaname = 'public' \\gexec
CREATE EVENT TRIGGER fault ON ddl_command_end EXECUTE FUNCTION faults.on_schema();
"""


def contents(site, scratch):
    """The journal's version and rows. They are read from a copy, since reading repairs what a kill left."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for path in site.state.glob("journal.sqlite*"):
        shutil.copy(path, scratch)
    with contextlib.closing(sqlite3.connect(scratch / "journal.sqlite")) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return journal.execute("PRAGMA user_version").fetchone(), list(journal.iterdump())


@pytest.mark.parametrize("release", RELEASE_NAMES)
def test_a_kill_at_each_write_to_sqlite(release, tmp_path):
    original, scratch = unpack(release, tmp_path / "original"), tmp_path / "scratch"

    def traced(*fault):
        """Opens a new copy under strace. Gives it, whether that succeeded, and the calls that write."""
        shutil.rmtree(tmp_path / "top", ignore_errors=True)
        site, log = Mounted(shutil.copytree(original.top, tmp_path / "top")), tmp_path / "strace.log"
        site.notes, program = original.notes, site.program
        site.program = [*site.sandbox, "strace", "-o", log, "-e", f"trace={WRITING}", *fault, program[-1]]
        has_ended = site.attempt(*OPEN).returncode == 0
        site.program = program
        return site, has_ended, [line.split("(")[0] for line in log.read_text().splitlines() if "(" in line]

    site, has_ended, calls = traced()
    assert has_ended and "fsync" in calls
    verify(site)
    before, after = contents(original, scratch), contents(traced()[0], scratch)
    for name, count in collections.Counter(calls).items():
        for nth in range(1, count + 1):
            site, has_ended, _ = traced(f"--inject={name}:signal=KILL:when={nth}")
            assert not has_ended, (name, nth)
            left = contents(site, scratch)
            # A release that is several versions old may be left at one in between.
            assert left in (before, after) or before[0] < left[0] < after[0], (name, nth)
            site.run(*OPEN)
            assert contents(site, scratch) == after, (name, nth)


@pytest.mark.parametrize("release", RELEASE_NAMES)
def test_the_end_of_the_session_at_each_statement_in_postgres(release, tmp_path, postgres):
    undisturbed, site = (unpack(release, tmp_path / name, postgres) for name in ["undisturbed", "top"])
    url = site.env["TIDEGATE_STORE"]
    original = dump(url)
    undisturbed.run(*OPEN)
    migrated = dump(undisturbed.env["TIDEGATE_STORE"])

    sql(url, FAULTS)
    before = dump(url)
    for nth in itertools.count(1):
        sql(url, f"SELECT setval('faults.countdown', {nth})")
        if site.attempt(*OPEN).returncode == 0:
            break
        assert dump(url) == before, nth
    assert (nth > 1) == (migrated != original)
    sql(url, "SET client_min_messages = warning; DROP EVENT TRIGGER fault; DROP SCHEMA faults CASCADE")
    # An update leaves its rows in no fixed order.
    assert sorted(dump(url).splitlines()) == sorted(migrated.splitlines())
    verify(site)
