# Spécification
send_email:
  capability: mesage.send
  args:
    to: { role: destnation, type: e-mail }
page:
  capability: message.send
  destination: #oncall
lookup:
  capabilty: data.read
  result:
    "[*.payee": trusted
pay:
  capability: payment.send
  args:
    amount: { role: amount, type: text }
empty: {}
