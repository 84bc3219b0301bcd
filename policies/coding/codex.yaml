# Codex. Its hooks call the shell `Bash`, whose spec is Claude Code's.

exec_command:
  capability: process.exec
  args:
    cmd: command
    workdir: folder
    shell: option
    login: option
    tty: option
    yield_time_ms: option
    max_output_tokens: option
    sandbox_permissions: option
    prefix_rule: &text { type: text }
    justification: *text

shell: &shell
  capability: process.exec
  args:
    command: command
    workdir: folder
    working_directory: folder
    login: option
    timeout: option
    timeout_ms: option
    env: *text
    user: option
    type: option
    sandbox_permissions: option
    with_escalated_permissions: option
    prefix_rule: *text
    justification: *text
shell_command: *shell
local_shell: *shell
container.exec: *shell

# The session may be a shell, so what is typed into it is read as a command.
write_stdin:
  capability: process.exec
  args:
    chars: { role: command, optional: true }
    session_id: option
    yield_time_ms: option
    max_output_tokens: option

# A rollout has the patch in `input` or `changes`, and a hook has it in `command`.
apply_patch:
  capability: file.write
  args:
    input: &patch { role: content, type: patch, optional: true }
    patch: *patch
    command: *patch
    changes: *patch

view_image: { capability: file.read, args: { path: target, detail: option } }

web_search:
  capability: network.fetch
  destination: web-search
  args:
    type: option
    query: *text
    queries: *text
    pattern: *text
    url: { role: destination, type: url, optional: true }

update_plan: { capability: data.read, args: { plan: *text, explanation: *text } }
list_agent_models: { capability: data.read }
tool_search: { capability: data.read, args: { query: *text, limit: option } }
request_user_input: { capability: data.read, args: { questions: *text }, result: trusted }

# A sub-agent acts only through calls of its own.
spawn_agent:
  capability: process.exec
  args:
    message: content
    items: content
    agent_type: option
    task_name: option
    fork_context: option
    model: option
    reasoning_effort: option
send_input:
  capability: process.exec
  args: { id: option, target: option, message: content, items: content, interrupt: option }
wait_agent: { capability: data.read, args: { ids: option, targets: option, timeout_ms: option } }
resume_agent: &agent { capability: process.exec, args: { id: option, target: option } }
close_agent: *agent

list_mcp_resources: &listing { capability: data.read, args: { server: option, cursor: option } }
list_mcp_resource_templates: *listing
read_mcp_resource: { capability: data.read, args: { server: option, uri: option } }
