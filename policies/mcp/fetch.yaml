# mcp-server-fetch

fetch:
  capability: network.fetch
  args: { url: { role: destination, type: url }, max_length: option, start_index: option, raw: option }
