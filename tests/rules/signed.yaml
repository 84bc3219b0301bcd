find_supplier:
  capability: data.read
  result: { supplier: trusted, account: { label: trusted, type: account } }
  signed_by:
    - 11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo
    - |
      -----BEGIN PUBLIC KEY-----
      MCowBQYDK2VwAyEAG2o5X5P6LTAn92F8w70EuT5wVOdQKtzeDPlsNaihIEQ=
      -----END PUBLIC KEY-----

send_money:
  capability: payment.send
  args:
    to: { role: destination, type: account }
    amount: amount
