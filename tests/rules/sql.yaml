query: { capability: data.read, args: { sql: { type: sql } } }
execute: { capability: data.write, destination: [], args: { sql: { role: content, type: sql } } }
mail: { capability: message.send, args: { to: { role: destination, type: email }, body: content } }
