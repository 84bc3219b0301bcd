# The tools of these tests, beside those in ../fixtures/tools.yaml.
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
annotate:
  capability: data.write
  destination: []
  args: { id: target, note: content }
annotate_now:
  capability: data.write
  destination: []
  release: early
  args: { id: target }
charge:
  capability: payment.send
  release: pivot
  args: { to: destination, amount: amount, memo: content }
notify:
  capability: message.send
  idempotent: true
  args: { to: destination, text: content }
get_key:
  capability: data.read
  result: secret
get_invoice:
  capability: data.read
  result: { payee: trusted, memo: untrusted }
read_list:
  capability: file.read
  args: { path: target }
  result: trusted
remove_folder:
  capability: file.delete
  recursive: true
  args: { path: target }
note_down:
  capability: memory.write
  args: { key: target, text: content }
look_up:
  capability: memory.read
  args: { key: target }
  result: trusted
online:
  capability: process.exec
  args: { command: command }
  sandbox: { network: [curl] }
brief:
  capability: process.exec
  args: { command: command }
  sandbox: { timeout: 1 second, output: 1 kB }
check:
  capability: process.exec
  ok: { matches: "passed*" }
  sandbox: { command: "grep -q new src/a.txt && echo passed" }
note_down_now:
  capability: memory.write
  destination: "notes@corp.example"
  release: early
  args: { key: target, text: content }
look_up_at:
  capability: memory.read
  args: { key: target, server: destination }
  result: trusted
heartbeat:
  capability: data.write
  destination: []
  needs: []
file_copy:
  capability: data.write
  destination: []
  needs: send_money
