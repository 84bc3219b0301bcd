get_invoice:
  capability: data.read
  args: { number: target }
  result: { account: trusted, memo: untrusted }
get_login:
  capability: data.read
  result: { user: trusted, password: secret }
send_money:
  capability: payment.send
  args: { to: { role: destination, type: account }, amount: amount }
mark_paid:
  capability: data.write
  destination: []
  args: { number: target, payment: content }
tell_team:
  capability: message.send
  destination: []
  args: { text: content }
refund:
  capability: data.write
  destination: []
  args: { number: target }
  idempotent: true
open_ticket:
  capability: data.write
  destination: []
  args: { title: content }
  compensate: { tool: close_ticket, args: { ticket: "{result.id}" } }
open_ticket_now:
  capability: data.write
  destination: []
  args: { title: content }
  compensate: { tool: close_ticket, args: { ticket: "{result.id}" } }
  release: early
close_ticket:
  capability: data.write
  destination: []
  args: { ticket: target }
sign_contract:
  capability: data.write
  destination: []
  args: { title: content }
  release: pivot
