cancel: { capability: data.delete, args: { id: target } }
look: { capability: data.read }
retract:
  capability: message.send
  args:
    to: destination
    cc: destination
    "message.reply_to[*].address": destination
    attachment: { type: path }
    hook: { type: command }
