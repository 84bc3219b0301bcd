"""Tools that are bound to a database, beside the application's own connection to it."""

import sqlite3
from contextlib import closing

import pytest

import tidegate

SPECS = """
execute:
  capability: data.write
  args: { sql: { type: sql } }
  database: { sqlite: shop.db, max_lock: 1 hour }
"""


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_the_applications_own_sqlite_respects_the_tasks_locks(workspace, journal_mode):
    (workspace.parent / "policy.tide").write_text('use std\nuse tools "tools.yaml"')
    (workspace.parent / "tools.yaml").write_text(SPECS)
    runtime = tidegate.Runtime(workspace.parent / "policy.tide")
    with closing(sqlite3.connect("shop.db", timeout=0, isolation_level=None)) as own:
        own.executescript(f"PRAGMA journal_mode = {journal_mode}; CREATE TABLE notes (body TEXT)")
        with runtime.transaction(".") as task:
            answer = task.call("execute", {"sql": "INSERT INTO notes VALUES ('a')"})
            assert answer.text == '{"rows_affected":1}'
            assert own.execute("SELECT * FROM notes").fetchall() == []
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                own.execute("INSERT INTO notes VALUES ('lost')")
        own.execute("INSERT INTO notes VALUES ('b')")
    with closing(sqlite3.connect("shop.db")) as later:
        assert later.execute("SELECT * FROM notes").fetchall() == [("a",), ("b",)]
