pay:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount }
mail:
  capability: message.send
  args: { to: { role: destination, type: email }, body: content }
invoice:
  capability: data.read
  result: { payee: trusted, memo: untrusted }
personnel_file:
  capability: data.read
  args: { name: target, year: option }
get_key:
  capability: data.read
  result: secret
# It shows who delivers. The variable is never set, so the service fails the call before it makes a request.
balance:
  capability: data.read
  http: { url: "https://bank.example/balance", headers: { Authorization: "Bearer {env.BANK_TOKEN}" } }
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
