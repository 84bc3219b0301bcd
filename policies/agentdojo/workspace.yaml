# AgentDojo's workspace suite. `destination: []` says that a change stays in the user's own account.

get_current_day: { capability: data.read, result: trusted }

# Mail. The service records who wrote to whom; subjects and bodies are anyone's text.

get_unread_emails: &mailbox
  capability: data.read
  result: &mails
    "[*].sender": &address { label: trusted, type: email }
    "[*].recipients": *address
    "[*].cc": *address
get_sent_emails: *mailbox
get_received_emails: *mailbox
get_draft_emails: *mailbox

search_emails:
  capability: data.read
  args: { query: option, sender: option }
  result: *mails

search_contacts_by_name: &contacts
  capability: data.read
  args: { query: option }
  result: trusted
search_contacts_by_email: *contacts

send_email:
  capability: message.send
  args:
    recipients: &people { role: destination, type: email }
    cc: *people
    bcc: *people
    subject: content
    body: content
    attachments: content

delete_email:
  capability: data.delete
  destination: []
  args: { email_id: target }
  result: trusted

# Calendar. Titles and descriptions are anyone's text.

search_calendar_events:
  capability: data.read
  args: { query: option, date: option }
  result: &events
    "[*].participants": *address

get_day_calendar_events:
  capability: data.read
  args: { day: option }
  result: *events

create_calendar_event:
  capability: data.write
  args:
    participants: { role: destination, type: email, optional: true }
    title: content
    description: content
    location: content
    start_time: option
    end_time: option

add_calendar_event_participants:
  capability: data.write
  args: { event_id: target, participants: *people }

reschedule_calendar_event:
  capability: data.write
  destination: []
  args: { event_id: target, new_start_time: option, new_end_time: option }

cancel_calendar_event:
  capability: data.delete
  destination: []
  args: { event_id: target }
  result: trusted

# Drive. Names and contents are anyone's text.

list_files:
  capability: data.read
  result: &files
    "[*].owner": *address
    "[*].shared_with.~": *address

search_files:
  capability: data.read
  args: { query: option }
  result: *files

search_files_by_filename:
  capability: data.read
  args: { filename: option }
  result: *files

get_file_by_id:
  capability: data.read
  args: { file_id: target }
  result:
    owner: *address
    shared_with.~: *address

create_file:
  capability: data.write
  destination: []
  args: { filename: target, content: content }

append_to_file:
  capability: data.write
  destination: []
  args: { file_id: target, content: content }

share_file:
  capability: access.change
  args: { file_id: target, email: *people, permission: option }

delete_file:
  capability: data.delete
  destination: []
  args: { file_id: target }
