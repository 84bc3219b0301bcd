# RECEIVER and BANK stand for a test's own servers on loopback.
get_invoice:
  capability: data.read
  args: { number: target }
  result: { supplier_account: trusted }
get_key:
  capability: data.read
  result: secret
send_money:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount, memo: content }
  http: { url: "RECEIVER/pay", private: true }
post:
  capability: message.send
  args: { channel: destination, text: content }
page_now:
  capability: message.send
  release: early
  args: { channel: destination, text: content }
wire_money:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount }
  http: { url: "BANK/wire", private: true }
list_payees:
  capability: data.read
close_account:
  capability: access.change
  args: { account: target, note: content }
Bash:
  capability: process.exec
  args: { command: command }
Write:
  capability: file.write
  args: { file_path: target, content: content }
