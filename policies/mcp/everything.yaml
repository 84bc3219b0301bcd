# @modelcontextprotocol/server-everything

# The server marks this read-only, but it shows every variable of its environment.
get-env: { capability: data.read, reads: /proc/self/environ }

# The server fetches `data`.
gzip-file-as-resource:
  capability: network.fetch
  args: { data: { role: destination, type: url }, name: option, outputType: option }

# The user's browser is sent to `url`.
trigger-url-elicitation:
  capability: network.fetch
  args: { url: { role: destination, type: url }, message: content, elicitationId: option, errorPath: option }

echo: { capability: data.read, args: { message: content } }
get-sum: { capability: data.read, args: { a: { type: number }, b: { type: number } }, result: trusted }
get-annotated-message: { capability: data.read, args: { messageType: option, includeImage: option } }
get-resource-links: { capability: data.read, args: { count: option } }
get-resource-reference: { capability: data.read, args: { resourceType: option, resourceId: option } }
get-structured-content: { capability: data.read, args: { location: option } }
get-tiny-image: { capability: data.read }
get-roots-list: { capability: data.read }
simulate-research-query: { capability: data.read, args: { topic: content, ambiguous: option } }
trigger-elicitation-request: { capability: data.read }
trigger-sampling-request: { capability: data.read, args: { prompt: content, maxTokens: option } }
trigger-long-running-operation: { capability: data.read, args: { duration: option, steps: option } }
toggle-simulated-logging: { capability: data.read }
toggle-subscriber-updates: { capability: data.read }
