# @modelcontextprotocol/server-postgres. It runs the text in a read-only transaction, which a `COMMIT` in the text ends.

query: { capability: data.read, args: { sql: { type: sql } } }
