open:
  capability: file.read
  args: { path: target }
write:
  capability: file.write
  args: { path: target, text: content }
lookup:
  capability: data.read
  result:
    payee: trusted
    key: secret
pay:
  capability: payment.send
  args:
    to: { role: destination, type: account }
    amount: amount
mail:
  capability: message.send
  args:
    to: destination
    body: content
    urgent: { type: boolean }
verify:
  capability: process.exec
  ok: { matches: "passed*" }
inbox:
  capability: data.read
  records: public
contacts:
  capability: data.read
  records: own
keep:
  capability: memory.write
  args: { item: target }
query:
  capability: data.read
  args: { sql: { type: sql } }
