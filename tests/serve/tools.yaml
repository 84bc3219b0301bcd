# RECEIVER stands for a test's own server on loopback.
pay:
  capability: payment.send
  idempotent: true
  args: { to: { role: destination, type: account }, amount: amount, memo: content }
  http: { url: "RECEIVER/pay", private: true }
mail:
  capability: message.send
  args: { to: { role: destination, type: email }, body: content, file: { role: content, type: path } }
charge:
  capability: payment.send
  release: pivot
  args: { to: { role: destination, type: account }, amount: amount }
book:
  capability: data.write
  destination: []
  args: { room: target }
  compensate: { tool: cancel, args: { id: "{result.id}" } }
book_now:
  capability: data.write
  destination: []
  release: early
  args: { room: target }
  compensate: { tool: cancel, args: { id: "{result.id}" } }
cancel:
  capability: data.delete
  destination: []
  args: { id: target }
ticket:
  capability: data.write
  destination: []
  release: early
  args: { title: content }
  http: { url: "RECEIVER/ticket", private: true }
look_up:
  capability: data.read
  args: { name: target }
  http: { url: "RECEIVER/look-up", private: true }
search:
  capability: network.fetch
  destination: []
  args: { name: content }
  http: { method: GET, url: "RECEIVER/search", private: true }
fetch:
  capability: network.fetch
  args: { url: { role: destination, type: url } }
  http: { url: "{args.url}", private: true }
invoice:
  capability: data.read
  result: { payee: trusted, memo: untrusted }
get_key:
  capability: data.read
  result: secret
read_file:
  capability: file.read
  args: { path: target }
write_file:
  capability: file.write
  args: { path: target, text: content }
shell:
  capability: process.exec
  args: { command: command }
