get_invoice:
  capability: data.read
  args: { number: target }
  result: { account: trusted } # from our own records; the memo beside it is anyone's text

send_money:
  capability: payment.send
  args:
    to: { role: destination, type: account }
    amount: { role: amount, type: money }

create_ticket:
  capability: data.write
  destination: []
  args: { title: content }
  compensate: { tool: close_ticket, args: { ticket: "{result.id}" } }

create_ticket_now:
  capability: data.write
  destination: []
  args: { title: content }
  compensate: { tool: close_ticket, args: { ticket: "{result.id}" } }
  release: early

close_ticket:
  capability: data.write
  destination: []
  args: { ticket: target }

comment:
  capability: data.write
  destination: []
  args: { ticket: target, text: content }
