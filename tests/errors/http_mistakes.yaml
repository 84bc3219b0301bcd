local: { capability: file.read, http: { url: "https://files.example" } }
no_url: { capability: data.read, http: { method: GET } }
no_scheme: { capability: data.read, http: { url: api.example/items, method: get } }
open_host: { capability: data.read, args: { team: option }, http: { url: "https://api.example{args.team}/x" } }
login: { capability: data.read, http: { url: "https://ann:pw@api.example" } }
optional_path: { capability: data.read, args: { id: target }, http: { url: "https://api.example/{args.id?}" } }
open_query: { capability: data.read, args: { q: option }, http: { url: "https://api.example?{args.q}" } }
unjudged: { capability: network.fetch, args: { url: content }, http: { url: "{args.url}" } }
token_to_anyone:
  capability: network.send
  args: { url: { role: destination, type: url } }
  http:
    url: "{args.url}"
    headers: { Authorization: "Bearer {env.TOKEN}", Host: other.test }
    idempotency_key: { query: key }
token_in_the_clear: { capability: data.read, http: { url: "http://api.example?key={env.TOKEN}" } }
get_with_body: { capability: data.read, http: { url: "https://api.example", body: json } }
odd_body: { capability: data.write, http: { url: "https://api.example", body: xml, omit: [why] } }
dropped:
  capability: message.send
  args: { to: destination, text: content }
  http: { url: "https://api.example", body: "{args.text}" }
file_in_query:
  capability: network.send
  args: { file: { type: path } }
  http: { url: "https://api.example/{args.file}", body: query }
two_places: { capability: data.write, http: { url: "https://api.example", idempotency_key: { header: A, body: b } } }
