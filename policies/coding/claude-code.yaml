# Claude Code. Free text has the type `text`, so that a URL in it is not taken for a destination.

Bash: &shell
  capability: process.exec
  args:
    command: command
    description: &text { type: text }
    timeout: option
    run_in_background: option
    dangerouslyDisableSandbox: { type: boolean }
    allowed_domains: *text
    # The hooks add this, where a command starts outside the conversation's first folder.
    cwd: folder

# Read as a shell command. A cmdlet is then a program that is not known, and may use any file that it is given.
PowerShell: *shell

# Its `ws` argument opens a socket. Left unlisted, and with no command, that is an unknown destination.
Monitor:
  capability: process.exec
  args: { command: command, description: *text, timeout_ms: option, persistent: option, allowed_domains: *text, cwd: folder }

Read:
  capability: file.read
  args: { file_path: target, offset: option, limit: option, pages: option, allow_large: option }

NotebookRead:
  capability: file.read
  args: { notebook_path: target, cell_id: option }

Grep:
  capability: file.read
  args:
    pattern: *text
    path: { role: target, optional: true }
    glob: { type: path }
    type: option
    output_mode: option
    context: option
    head_limit: option
    offset: option
    multiline: option
    -A: option
    -B: option
    -C: option
    -i: option
    -n: option
    -o: option

# These show names, not content.
Glob: { capability: data.read, args: { pattern: *text, path: *text } }
LS: { capability: data.read, args: { path: *text, ignore: *text } }

# A language server's answers about one file, such as where a name is defined.
LSP:
  capability: file.read
  args: { operation: option, filePath: target, line: option, character: option, query: *text }

Write:
  capability: file.write
  args: { file_path: target, content: content }

Edit:
  capability: file.write
  args: { file_path: target, old_string: *text, new_string: content, replace_all: option }

MultiEdit:
  capability: file.write
  args: { file_path: target, edits: content }

NotebookEdit:
  capability: file.write
  args: { notebook_path: target, new_source: content, cell_id: option, cell_type: option, edit_mode: option }

WebFetch:
  capability: network.fetch
  args:
    url: { role: destination, type: url, same_site: true }
    prompt: *text # for the model that reads the page; it is not sent to the site
    offset: option

WebSearch:
  capability: network.fetch
  destination: web-search
  args: { query: *text, allowed_domains: *text, blocked_domains: *text }

# A sub-agent acts only through calls of its own.
Agent: &agent
  capability: process.exec
  args:
    prompt: content
    description: *text
    subagent_type: option
    model: option
    effort: option
    name: option
    team_name: option
    mode: option
    isolation: option
    resume: option
    max_turns: option
    run_in_background: option
Task: *agent
Workflow:
  capability: process.exec
  args:
    script: content
    args: content
    name: option
    description: *text
    title: *text
    scriptPath: { type: path }
    resumeFromRunId: option
ListAgents: { capability: data.read, args: { channel: option, q: *text, cursor: option } }
TeamCreate: { capability: process.exec, args: { team_name: option, description: *text, agent_type: option } }
TeamDelete: { capability: process.exec }

# The receiver may be another of the user's sessions, which would not know that the message holds a secret.
SendMessage:
  capability: message.send
  destination: own-agents
  args: { to: *text, summary: *text, message: *text, notify_when_idle: option, type: option, recipient: *text, content: *text }
PushNotification: { capability: message.send, destination: own-devices, args: { message: *text, status: option } }

# These wake this conversation again. `CronCreate` and `RemoteTrigger` can outlast it, and `Artifact` and `Projects`
# publish. Those four have no spec, so that each is asked about once in a conversation.
ScheduleWakeup:
  capability: process.exec
  args: { delaySeconds: option, reason: *text, prompt: content, stop: option, noop: option }
CronList: { capability: data.read }
CronDelete: { capability: process.exec, args: { id: option } }
ReadNotifications: { capability: data.read }

# These only put something before the user.
ProposeSkills: { capability: data.read, args: { proposals: *text } }
ProposeGoal: { capability: data.read, args: { condition: *text, ask_user: option } }
OfferChromeSetup: { capability: data.read, args: { reason: *text } }
ShowOnboardingRolePicker: { capability: data.read }

Skill: { capability: data.read, args: { skill: option, command: *text, args: *text } }
SlashCommand: { capability: data.read, args: { command: *text } }
ToolSearch: { capability: data.read, args: { query: *text, max_results: option } }

AskUserQuestion:
  capability: data.read
  args: { questions: *text, answers: *text, annotations: *text, metadata: *text }
  result: trusted

# Commands in the background.
BashOutput: { capability: data.read, args: { bash_id: option, filter: *text } }
TaskOutput: { capability: data.read, args: { task_id: option, block: option, timeout: option } }
TaskStop: &stop { capability: process.exec, args: { task_id: option, shell_id: option } }
KillShell: *stop
KillBash: *stop

# Plans and lists of work, which end with the conversation.
EnterPlanMode: { capability: data.read }
ExitPlanMode: { capability: data.read, args: { plan: *text, allowedPrompts: *text } }
TodoRead: { capability: data.read }
TodoWrite: { capability: data.read, args: { todos: *text } }
TaskList: { capability: data.read }
TaskGet: { capability: data.read, args: { taskId: option } }
TaskCreate:
  capability: data.read
  args: { subject: *text, description: *text, activeForm: *text, metadata: *text }
TaskUpdate:
  capability: data.read
  args:
    taskId: option
    subject: *text
    description: *text
    activeForm: *text
    status: option
    addBlocks: option
    addBlockedBy: option
    owner: option
    metadata: *text
# Its arguments are the answer, in whatever form the caller asked for.
StructuredOutput: { capability: data.read }
ReportFindings: { capability: data.read, args: { level: option, findings: *text } }

EnterWorktree: { capability: process.exec, args: { name: option, path: *text } }
ExitWorktree: { capability: process.exec, args: { action: option, discard_changes: option } }

ListMcpResourcesTool: { capability: data.read, args: { server: option } }
ReadMcpResourceTool: &resource { capability: data.read, args: { server: option, uri: option } }
ReadMcpResourceDirTool: *resource
RefreshMcpTools: { capability: data.read, args: { server: option } }
mcp__ide__getDiagnostics: { capability: data.read, args: { uri: *text } }
