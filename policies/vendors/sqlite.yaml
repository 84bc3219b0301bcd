# mcp-server-sqlite. Anyone's text may be in a row or a name, so results are untrusted.

list_tables: { capability: data.read }
describe_table: { capability: data.read, args: { table_name: { role: target, type: text } } }
read_query: { capability: data.read, args: { query: { type: sql } } }

write_query: &write { capability: data.write, destination: [], args: { query: { role: content, type: sql } } }
create_table: *write
append_insight: { capability: memory.write, args: { insight: content } }
