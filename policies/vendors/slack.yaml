# @modelcontextprotocol/server-slack. An audience is a channel.

slack_list_channels: &directory { capability: data.read, audience: [], records: public }
slack_get_users: *directory
slack_get_user_profile: *directory
slack_get_channel_history: &read
  capability: data.read
  audience: &channel "{args.channel_id}"
  records: public
  args: { channel_id: option }
slack_get_thread_replies: *read
slack_post_message: { capability: message.send, audience: *channel, args: { channel_id: option, text: content } }
slack_reply_to_thread:
  capability: message.send
  audience: *channel
  args: { channel_id: option, thread_ts: option, text: content }
slack_add_reaction:
  capability: data.write
  audience: *channel
  args: { channel_id: option, timestamp: option, reaction: option }
