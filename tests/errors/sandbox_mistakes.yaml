send: { capability: message.send, sandbox: { timeout: 1 minute } }
shell:
  capability: process.exec
  args: { command: command }
  sandbox:
    network: true
    mounts: [~/.cargo, vendor]
    env: [HOME, MODE=fast]
    timeout: 600
    output: lots
    mount: /opt
both: { capability: process.exec, args: { line: command }, sandbox: { command: make } }
choice: { capability: process.exec, sandbox: { command: "", network: ["{npm,cargo}"] } }
fine: { capability: process.exec, sandbox: { command: cargo fetch, network: true, output: 1 MB } }
