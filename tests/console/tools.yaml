# RECEIVER stands for a test's own server on loopback.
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
