# The tools of the example policy, and `verify_account`.

read_file: { capability: file.read, args: { path: target } }
write_file: { capability: file.write, args: { path: target, text: content } }
run_tests: { capability: data.read } # so that a transaction asks the host, and starts no sandbox
git_push: { capability: network.send, args: { remote: destination } }
list_payments: { capability: data.read, result: { "[*].payee": trusted } }

verify_account:
  capability: data.read
  args: { account: { role: target, type: account } }

send_money:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount }

send_email:
  capability: message.send
  args: { to: { role: destination, type: email }, body: content }
