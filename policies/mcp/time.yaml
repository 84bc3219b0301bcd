# mcp-server-time

get_current_time: { capability: data.read, args: { timezone: option }, result: trusted }
convert_time:
  capability: data.read
  args: { source_timezone: option, time: option, target_timezone: option }
  result: trusted
