# mcp-server-git. It has no tool that reaches a remote.

git_status: { capability: data.read, args: { repo_path: &repository { role: target, type: path } } }
git_diff_unstaged: &diff { capability: data.read, args: { repo_path: *repository, context_lines: option } }
git_diff_staged: *diff
git_diff: { capability: data.read, args: { repo_path: *repository, target: option, context_lines: option } }
git_show: { capability: data.read, args: { repo_path: *repository, revision: { type: text } } }
git_log:
  capability: data.read
  args: { repo_path: *repository, max_count: option, start_timestamp: option, end_timestamp: option }
git_branch:
  capability: data.read
  args: { repo_path: *repository, branch_type: option, contains: option, not_contains: option }

git_add: { capability: process.exec, writes: .git, args: { repo_path: *repository, files: { type: path } } }
git_commit: { capability: process.exec, writes: .git, args: { repo_path: *repository, message: content } }
git_reset: { capability: process.exec, writes: .git, args: { repo_path: *repository } }
git_checkout: { capability: process.exec, writes: .git, args: { repo_path: *repository, branch_name: option } }
git_create_branch:
  capability: process.exec
  writes: .git
  args: { repo_path: *repository, branch_name: option, base_branch: option }
