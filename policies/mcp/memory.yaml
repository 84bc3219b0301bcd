# @modelcontextprotocol/server-memory. What is recalled is untrusted: any earlier task may have written it.

read_graph: { capability: memory.read }
search_nodes: { capability: memory.read, args: { query: { type: text } } }
open_nodes: { capability: memory.read, args: { names: { role: target, type: text } } }

create_entities: { capability: memory.write, args: { entities: content } }
create_relations: { capability: memory.write, args: { relations: content } }
add_observations: { capability: memory.write, args: { observations: content } }
delete_entities: { capability: memory.write, args: { entityNames: { role: target, type: text } } }
delete_observations: { capability: memory.write, args: { deletions: { type: text } } }
delete_relations: { capability: memory.write, args: { relations: { type: text } } }
