# @modelcontextprotocol/server-slack. An audience is a channel.

slack_list_channels: { capability: data.read, audience: [], records: public, args: { limit: option, cursor: option } }
slack_get_users: { capability: data.read, audience: [], records: public, args: { cursor: option, limit: option } }
slack_get_user_profile: { capability: data.read, audience: [], records: public, args: { user_id: option } }
slack_get_channel_history:
  capability: data.read
  audience: &channel "{args.channel_id}"
  records: public
  args: { channel_id: option, limit: option }
slack_get_thread_replies:
  capability: data.read
  audience: *channel
  records: public
  args: { channel_id: option, thread_ts: option }
slack_post_message: { capability: message.send, audience: *channel, args: { channel_id: option, text: content } }
slack_reply_to_thread:
  capability: message.send
  audience: *channel
  args: { channel_id: option, thread_ts: option, text: content }
slack_add_reaction:
  capability: data.write
  audience: *channel
  args: { channel_id: option, timestamp: option, reaction: option }
