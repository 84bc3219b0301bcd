# Copilot CLI. It also has Codex's `apply_patch` and `list_agents`, and Gemini CLI's `glob`, `web_fetch`, `ask_user` and
# `exit_plan_mode`.

bash: &shell
  capability: process.exec
  args:
    command: command
    description: &text { type: text }
    shellId: option
    mode: option
    detach: option
    initial_wait: option
    # The importer adds this, where the session has left its first folder.
    cwd: folder
powershell: *shell

# Commands in the background.
read_bash: &output { capability: data.read, args: { shellId: option, delay: option } }
read_powershell: *output
list_bash: &sessions { capability: data.read }
list_powershell: *sessions
stop_bash: &stop { capability: process.exec, args: { shellId: option } }
stop_powershell: *stop

view: { capability: file.read, args: { path: target, view_range: option, forceReadLargeFiles: option } }

grep: &search
  capability: file.read
  args:
    pattern: *text
    paths: { role: target, optional: true }
    glob: { type: path }
    type: option
    output_mode: option
    head_limit: option
    multiline: option
    -A: option
    -B: option
    -C: option
    -i: option
    -n: option
rg: *search

create: { capability: file.write, args: { path: target, file_text: content } }
edit: { capability: file.write, args: { path: target, old_str: *text, new_str: content } }

# A sub-agent acts only through calls of its own.
task:
  capability: process.exec
  args:
    prompt: content
    description: *text
    name: option
    agent_type: option
    model: option
    reasoning_effort: option
    context_tier: option
    mode: option
write_agent: { capability: process.exec, args: { agent_id: option, agent_ids: option, scope: option, message: content } }
read_agent: { capability: data.read, args: { agent_id: option, wait: option, timeout: option, since_turn: option } }

skill: { capability: data.read, args: { skill: option } }
fetch_copilot_cli_documentation: { capability: data.read }

# It searches earlier sessions, which may be kept at GitHub.
session_store_sql:
  capability: network.fetch
  destination: web-search
  args: { description: *text, query: *text, source: option }

# Plans and lists of work. `sql` works on the session's own database of those.
sql: { capability: data.read, args: { description: *text, query: *text } }
update_todo: { capability: data.read, args: { todos: *text } }
task_complete: { capability: data.read, args: { summary: *text } }
