misspelt: { capability: data.write, release: pivott, idempotent: yes }
not_undone: { capability: data.write, release: compensatable }
undone_pivot: { capability: payment.send, release: pivot, compensate: { tool: misspelt } }
local: { capability: file.write, release: early }
many_ids: { capability: data.write, receipt: "items[*].id" }
no_tool: { capability: data.write, compensate: { args: {} } }
templates:
  capability: data.write
  args: { title: content }
  compensate:
    tool: misspelt
    args:
      a: {result.id}
      b: "{results.id}"
      c: "{args.titel}"
      d: "{args.title"
      e: "{result.items[*]}"
      f: "{env.TOKEN}"
