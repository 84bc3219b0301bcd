value: { capability: data.read, args: { origin: option, records: option } }
record: { capability: data.write, destination: [], args: { host: option } }
