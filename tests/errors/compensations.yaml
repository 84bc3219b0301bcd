misspelt_tool: { capability: data.write, compensate: { tool: cancle } }
misspelt_argument:
  capability: data.write
  compensate: { tool: cancel, args: { idd: "{result.id}" } }
missing_argument: { capability: data.write, compensate: { tool: cancel } }
undone_by_a_read: { capability: data.write, compensate: { tool: look } }
invite:
  capability: message.send
  args: { to: destination, body: content }
  compensate:
    tool: retract
    args:
      to: "{result.organiser}"
      cc: ["{args.to}", "{args.body}", "{args.to}.test"]
      message: { reply_to: [{ address: "{result.from}" }], subject: "{args.body}" }
      attachment: "{result.file}"
      hook: "notify {result.id}"
