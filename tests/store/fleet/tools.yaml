# RECEIVER stands for the test's own server on loopback. Each effect has a memo that no other has.
pay:
  capability: payment.send
  idempotent: true
  args: { to: { role: destination, type: account }, amount: amount, memo: content }
  http: { url: "RECEIVER/pay", private: true }
charge:
  capability: payment.send
  release: pivot
  idempotent: true
  args: { to: { role: destination, type: account }, amount: amount, memo: content }
  http: { url: "RECEIVER/charge", private: true }
# Its receiver does not honour keys.
wire:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount, memo: content }
  http: { url: "RECEIVER/wire", private: true }
book:
  capability: data.write
  destination: []
  idempotent: true
  args: { memo: target }
  compensate: { tool: cancel, args: { memo: "{args.memo}" } }
  http: { url: "RECEIVER/book", private: true }
cancel:
  capability: data.delete
  destination: []
  idempotent: true
  args: { memo: target }
  http: { url: "RECEIVER/cancel", private: true }
