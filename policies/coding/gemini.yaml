# Gemini CLI. It may add `wait_for_previous` to any call.

run_shell_command:
  capability: process.exec
  args:
    command: command
    dir_path: folder
    description: &text { type: text }
    is_background: option
    delay_ms: option
    additional_permissions: *text
    wait_for_previous: option

list_background_processes: { capability: data.read }
read_background_output: { capability: data.read, args: { pid: option, lines: option, delay_ms: option } }

# A sub-agent acts only through calls of its own.
invoke_agent: { capability: process.exec, args: { agent_name: option, prompt: content, wait_for_previous: option } }

read_file:
  capability: file.read
  args: { file_path: target, offset: option, limit: option, start_line: option, end_line: option }

read_many_files:
  capability: file.read
  args: { include: target, exclude: *text, recursive: option, useDefaultExcludes: option, file_filtering_options: option }

grep_search: &search
  capability: file.read
  args:
    pattern: *text
    path: &within { role: target, optional: true }
    dir_path: *within
    include: { type: path }
    include_pattern: { type: path }
    exclude_pattern: *text
search_file_content: *search

# These show names, not content.
glob: { capability: data.read, args: { pattern: *text, path: *text, paths: *text, dir_path: *text } }
list_directory: { capability: data.read, args: { dir_path: *text, ignore: *text } }

write_file:
  capability: file.write
  args: { file_path: target, content: content, wait_for_previous: option }

replace:
  capability: file.write
  args:
    file_path: target
    old_string: *text
    new_string: content
    instruction: *text
    allow_multiple: option
    wait_for_previous: option

# The prompt goes to the search service, and each URL in it is a destination too.
web_fetch:
  capability: network.fetch
  destination: web-search
  args: { prompt: option, url: option, wait_for_previous: option, max_length: option, start_index: option, raw: option }

google_web_search:
  capability: network.fetch
  destination: web-search
  args: { query: *text, wait_for_previous: option }

save_memory: { capability: memory.write, args: { fact: content } }
ask_user: { capability: data.read, args: { questions: *text, question: *text, choices: *text, message: *text }, result: trusted }
activate_skill: { capability: data.read, args: { name: option } }
get_internal_docs: { capability: data.read, args: { path: *text } }

# Plans and lists of work.
write_todos: { capability: data.read, args: { todos: *text } }
enter_plan_mode: { capability: data.read, args: { reason: *text } }
exit_plan_mode: { capability: data.read, args: { plan_path: *text, plan_filename: *text, summary: *text } }
update_topic: { capability: data.read, args: { title: *text, summary: *text, strategic_intent: *text } }
tracker_create_task: &tracker { capability: data.read, args: { title: *text, description: *text } }
tracker_update_task: *tracker
tracker_get_task: *tracker
tracker_list_tasks: *tracker
tracker_add_dependency: *tracker
tracker_visualize: *tracker
complete_task: { capability: data.read, args: { result: *text } }
