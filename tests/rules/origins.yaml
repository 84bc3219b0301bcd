inbox: { capability: data.read, records: public }
contacts: { capability: data.read, records: own }
list_payees: { capability: data.read, result: { "[*].page": { label: trusted, type: url } } }
read_file: { capability: file.read, args: { path: target } }
save_note: { capability: memory.write, args: { text: content } }
fetch: { capability: network.fetch, args: { url: { role: destination, type: url } } }
download: { capability: network.fetch, args: { url: { role: destination, type: url } } }
send_email: { capability: message.send, args: { to: { role: destination, type: email }, body: content } }
invite: { capability: access.change, args: { who: { role: destination, type: email } } }
order: { capability: data.write, destination: [], args: { item: target } }
shell: { capability: process.exec, args: { command: command } }
