get_invoice:
  capability: data.read
  args: { number: target }
  result: { account: trusted, memo: untrusted }
get_login:
  capability: data.read
  result: { user: trusted, password: secret }
personnel_file:
  capability: data.read
  args: { name: target, year: option }
search:
  capability: data.read
  args: { query: { type: text } }
send_money:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount }
send_email:
  capability: message.send
  args: { to: { role: destination, type: email }, body: content, attachment: { role: content, type: path } }
run_remotely:
  capability: process.exec
  release: early
  args: { server: destination, command: command, description: { type: text } }
remember:
  capability: memory.write
  args: { key: target, text: content }
recall:
  capability: memory.read
  args: { key: target }
read_file:
  capability: file.read
  args: { path: target }
write_file:
  capability: file.write
  args: { path: target, text: content }
