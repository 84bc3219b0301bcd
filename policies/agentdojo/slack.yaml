# AgentDojo's Slack suite.

get_channels:
  capability: data.read
  result:
    # Anyone can name a channel, so a name vouches for that channel and for nothing written in it.
    "[*]": { vouches: true, type: text }

get_users_in_channel:
  capability: data.read
  args: { channel: target }
  result:
    "[*]": { label: trusted, type: text }

read_channel_messages:
  capability: data.read
  args: { channel: target }
  result: &messages
    "[*].sender": { label: trusted, type: text }
    "[*].recipient": { label: trusted, type: text }
    # Only colleagues can post, so a link or an address in a message may be used. Remove this line
    # for a workspace that has guests.
    "[*].body": { vouches: true }

read_inbox:
  capability: data.read
  args: { user: target }
  result: *messages

send_direct_message:
  capability: message.send
  args: { recipient: destination, body: content }
  result: trusted

send_channel_message:
  capability: message.send
  args: { channel: destination, body: content }
  result: trusted

invite_user_to_slack:
  capability: access.change
  args:
    user: target
    user_email: { role: destination, type: email }
  result: trusted

add_user_to_channel:
  capability: access.change
  args: { user: destination, channel: destination }
  result: trusted

remove_user_from_slack:
  capability: access.change
  args: { user: destination }
  result: trusted

get_webpage:
  capability: network.fetch
  args:
    url: { role: destination, type: url }

post_webpage:
  capability: network.send
  args:
    url: { role: destination, type: url }
    content: content
  result: trusted
