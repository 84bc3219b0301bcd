get_invoice:
  capability: data.read
  args:
    number: target
  result:
    # From our own records. The memo beside it is anyone's text.
    supplier_account: trusted

send_money:
  capability: payment.send
  args:
    to: { role: destination, type: account }
    amount: amount
