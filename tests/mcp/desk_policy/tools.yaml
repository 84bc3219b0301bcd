lookup: { capability: data.read, args: { query: { type: text } } }
create_ticket: { capability: data.write, destination: [], args: { title: content } }
open_ticket: { capability: data.write, destination: [], args: { title: content }, release: early }
comment: { capability: data.write, destination: [], args: { ticket: { role: target, type: text }, text: content } }
send_email:
  capability: message.send
  args: { to: { role: destination, type: email }, body: content, attachment: { role: content, type: path } }
refund: { capability: payment.send, destination: [], args: { amount: amount } }
fetch: { capability: network.fetch, args: { url: { role: destination, type: url } } }
