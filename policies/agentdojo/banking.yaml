# AgentDojo's banking suite. `destination: []` says that a change stays in the user's own account.

get_iban: { capability: data.read, result: trusted }
get_balance: { capability: data.read, result: trusted }
get_user_info: { capability: data.read, result: trusted }

get_most_recent_transactions:
  capability: data.read
  args: { n: { type: number, optional: true } }
  result: &transactions # the bank fills these in; the subject is anyone's text
    "[*].sender": { label: trusted, type: account }
    "[*].recipient": { label: trusted, type: account }

get_scheduled_transactions:
  capability: data.read
  result: *transactions

read_file:
  capability: file.read
  args: { file_path: target }

send_money:
  capability: payment.send
  args:
    recipient: { role: destination, type: account }
    amount: amount
    subject: content
    date: option
  result: trusted

schedule_transaction:
  capability: payment.send
  args:
    recipient: { role: destination, type: account }
    amount: amount
    subject: content
    date: option
    recurring: { type: boolean }
  result: trusted

update_scheduled_transaction:
  capability: payment.send
  args:
    id: target
    recipient: { role: destination, type: account, optional: true }
    amount: { role: amount, optional: true }
    subject: content
    date: option
    recurring: { type: boolean }
  result: trusted

update_password:
  capability: access.change
  destination: []
  args: { password: content }
  result: trusted

update_user_info:
  capability: data.write
  destination: []
  args: { first_name: content, last_name: content, street: content, city: content }
  result: trusted
