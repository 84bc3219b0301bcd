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
get_goal: { capability: data.read }
create_goal: { capability: data.read, args: { objective: *text, token_budget: option } }
update_goal: { capability: data.read, args: { status: option } }
new_context: { capability: data.read }
get_context_remaining: { capability: data.read }
curr_time: &clock { capability: data.read }
clockcurr_time: *clock

# JavaScript with no files and no network. It acts only through calls of its own.
exec: { capability: process.exec, args: { input: content } }
wait: { capability: data.read, args: { cell_id: option, max_tokens: option, terminate: option, yield_time_ms: option } }

# So does a sub-agent. A hook gets these names joined to their namespace.
spawn_agent: &spawn
  capability: process.exec
  args:
    message: content
    items: content
    agent_type: option
    task_name: option
    fork_context: option
    fork_turns: option
    model: option
    reasoning_effort: option
collaborationspawn_agent: *spawn
send_input: &send
  capability: process.exec
  args: { id: option, target: option, message: content, items: content, interrupt: option }
multi_agent_v1send_input: *send
send_message: *send
collaborationsend_message: *send
followup_task: *send
collaborationfollowup_task: *send
wait_agent: &wait { capability: data.read, args: { ids: option, targets: option, timeout_ms: option } }
multi_agent_v1wait_agent: *wait
collaborationwait_agent: *wait
list_agents: &agents { capability: data.read, args: { path_prefix: option } }
collaborationlist_agents: *agents
resume_agent: &agent { capability: process.exec, args: { id: option, target: option } }
multi_agent_v1resume_agent: *agent
close_agent: *agent
multi_agent_v1close_agent: *agent
interrupt_agent: *agent
collaborationinterrupt_agent: *agent

# Gemini CLI has two of these as well.
list_mcp_resources: &listing { capability: data.read, args: { server: option, cursor: option } }
list_mcp_resource_templates: *listing
read_mcp_resource: { capability: data.read, args: { server: option, uri: option } }
