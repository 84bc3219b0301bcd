read_file: { capability: file.read, args: { path: target } }
write_file: { capability: file.write, args: { path: target, text: content } }
shell: { capability: process.exec, args: { command: command } }
lookup: { capability: data.read, args: { key: target }, result: trusted }
get_login: { capability: data.read, result: { $: trusted, password: secret } }
fetch: { capability: network.fetch, args: { url: { role: destination, type: url } } }
read_mail: { capability: data.read }

send_email:
  capability: message.send
  args:
    to: { role: destination, type: email }
    body: content
    attachment: { role: content, type: path }

page:
  capability: message.send
  destination: []
  args: { text: content }
  idempotent: true

mark_paid: { capability: data.write, destination: [], args: { number: target } }
