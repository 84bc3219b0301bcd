# github/github-mcp-server. An audience is a repository, as `owner/name`.

# These answer with what anyone may have written, so its layout is not believed.
get_file_contents:
  capability: data.read
  audience: &repository "{args.owner}/{args.repo}"
  args: { fields: option, owner: option, path: option, ref: option, repo: option, sha: option }
get_job_logs:
  capability: data.read
  audience: *repository
  args:
    { failed_only: option, job_id: option, owner: option, repo: option, return_content: option, run_id: option,
      tail_lines: option }

# Directories, and what is public.
get_me: { capability: data.read, audience: [], records: public }
get_teams: { capability: data.read, audience: [], records: public, args: { user: option } }
get_team_members: { capability: data.read, audience: [], records: public, args: { org: option, team_slug: option } }
list_issue_types: { capability: data.read, audience: [], records: public, args: { owner: option, repo: option } }
list_issue_fields: { capability: data.read, audience: [], records: public, args: { owner: option, repo: option } }
get_global_security_advisory: { capability: data.read, audience: [], records: public, args: { ghsaId: option } }
list_global_security_advisories:
  capability: data.read
  audience: []
  records: public
  args:
    { affects: option, cveId: option, cwes: option, ecosystem: option, ghsaId: option, isWithdrawn: option,
      modified: option, published: option, severity: option, type: option, updated: option }
search_users:
  capability: data.read
  audience: []
  records: public
  args: { order: option, page: option, perPage: option, query: { type: text }, sort: option }
search_orgs:
  capability: data.read
  audience: []
  records: public
  args: { order: option, page: option, perPage: option, query: { type: text }, sort: option }

# A search is of the repositories that its answer gives, or else of those that its query is kept to.
search_repositories:
  capability: data.read
  audience: &found
    - { from: "result.items[*].full_name" }
    - { from: "result.items[*].repository_url", match: '/repos/([^/]+/[^/]+)$' }
    - { from: "result.items[*].repository.full_name" }
    - { from: "result.items[*].repository", match: '^[\w.-]+/[\w.-]+$' }
    - { from: args.query, match: '(?:^| )repo:([\w.-]+/[\w.-]+)', unless: '\b(OR|NOT)\b|(?i:org|user|owner):|repo:"' }
  records: public
  args: { minimal_output: option, order: option, page: option, perPage: option, query: { type: text }, sort: option }
search_code:
  capability: data.read
  audience: *found
  records: public
  args: { fields: option, order: option, page: option, perPage: option, query: { type: text }, sort: option }
search_commits:
  capability: data.read
  audience: *found
  records: public
  args: { order: option, page: option, perPage: option, query: { type: text }, sort: option }
search_issues:
  capability: data.read
  audience: *found
  records: public
  args:
    { fields: option, order: option, owner: option, page: option, perPage: option, query: { type: text }, repo: option,
      sort: option }
search_pull_requests:
  capability: data.read
  audience: *found
  records: public
  args:
    { fields: option, order: option, owner: option, page: option, perPage: option, query: { type: text }, repo: option,
      sort: option }
list_starred_repositories:
  capability: data.read
  audience: { from: "result[*].full_name" }
  records: public
  args: { direction: option, page: option, perPage: option, sort: option, username: option }
list_notifications:
  capability: data.read
  audience: { from: "result[*].repository.full_name" }
  records: public
  args: { before: option, filter: option, owner: option, page: option, perPage: option, repo: option, since: option }
get_notification_details:
  capability: data.read
  audience: [{ from: result.repository.full_name }, "{args.notificationID}"]
  records: public
  args: { notificationID: option }
list_gists:
  capability: data.read
  audience: { from: "result[*].id" }
  records: public
  args: { page: option, perPage: option, since: option, username: option }
get_gist: { capability: data.read, audience: "{args.gist_id}", records: public, args: { gist_id: option } }
list_org_repository_security_advisories:
  capability: data.read
  audience: "{args.org}"
  records: public
  args: { direction: option, org: option, sort: option, state: option }
projects_get:
  capability: data.read
  audience: &project "{args.owner}/projects/{args.project_number}"
  records: public
  args:
    { field_id: option, field_names: option, fields: option, item_id: option, method: option, owner: option,
      owner_type: option, project_number: option, status_update_id: option, view_id: option }
projects_list:
  capability: data.read
  audience: *project
  records: public
  args:
    { after: option, before: option, field_names: option, fields: option, method: option, owner: option,
      owner_type: option, per_page: option, project_number: option, query: { type: text } }

# Reads of one repository.
get_secret_scanning_alert:
  capability: data.read
  audience: *repository
  records: public
  result: { secret: secret }
  args: { alertNumber: option, owner: option, repo: option }
list_secret_scanning_alerts:
  capability: data.read
  audience: *repository
  records: public
  result: { "[*].secret": secret }
  args:
    { owner: option, page: option, perPage: option, repo: option, resolution: option, secret_type: option,
      state: option }
actions_get:
  capability: data.read
  audience: *repository
  records: public
  args: { method: option, owner: option, repo: option, resource_id: option }
actions_list:
  capability: data.read
  audience: *repository
  records: public
  args:
    { method: option, owner: option, page: option, per_page: option, repo: option, resource_id: option,
      workflow_jobs_filter: option, workflow_runs_filter: option }
find_duplicate:
  capability: data.read
  audience: *repository
  records: public
  args:
    { confidence_threshold: option, issue_number: option, owner: option, page: option, perPage: option, repo: option }
get_code_quality_finding:
  capability: data.read
  audience: *repository
  records: public
  args: { findingNumber: option, owner: option, repo: option }
get_code_scanning_alert:
  capability: data.read
  audience: *repository
  records: public
  args: { alertNumber: option, owner: option, repo: option }
get_commit:
  capability: data.read
  audience: *repository
  records: public
  args: { detail: option, owner: option, page: option, perPage: option, repo: option, sha: option }
get_dependabot_alert:
  capability: data.read
  audience: *repository
  records: public
  args: { alertNumber: option, owner: option, repo: option }
get_discussion:
  capability: data.read
  audience: *repository
  records: public
  args: { discussionNumber: option, owner: option, repo: option }
get_discussion_comments:
  capability: data.read
  audience: *repository
  records: public
  args:
    { after: option, discussionNumber: option, includeReplies: option, owner: option, perPage: option, repo: option }
get_file_blame:
  capability: data.read
  audience: *repository
  records: public
  args:
    { after: option, end_line: option, owner: option, path: option, perPage: option, ref: option, repo: option,
      start_line: option }
get_label:
  capability: data.read
  audience: *repository
  records: public
  args: { name: option, owner: option, repo: option }
get_latest_release:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, repo: option }
get_release_by_tag:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, repo: option, tag: option }
get_repository_tree:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, path_filter: option, recursive: option, repo: option, tree_sha: option }
get_tag:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, repo: option, tag: option }
issue_dependency_read:
  capability: data.read
  audience: *repository
  records: public
  args: { issue_number: option, method: option, owner: option, page: option, perPage: option, repo: option }
issue_read:
  capability: data.read
  audience: *repository
  records: public
  args: { issue_number: option, method: option, owner: option, page: option, perPage: option, repo: option }
list_branches:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, page: option, perPage: option, repo: option }
list_code_scanning_alerts:
  capability: data.read
  audience: *repository
  records: public
  args:
    { owner: option, page: option, perPage: option, ref: option, repo: option, severity: option, state: option,
      tool_name: option }
list_commits:
  capability: data.read
  audience: *repository
  records: public
  args:
    { author: option, fields: option, owner: option, page: option, path: option, perPage: option, repo: option,
      sha: option, since: option, until: option }
list_dependabot_alerts:
  capability: data.read
  audience: *repository
  records: public
  args: { after: option, owner: option, perPage: option, repo: option, severity: option, state: option }
list_discussion_categories:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, repo: option }
list_discussions:
  capability: data.read
  audience: *repository
  records: public
  args:
    { after: option, category: option, direction: option, orderBy: option, owner: option, perPage: option,
      repo: option }
list_issues:
  capability: data.read
  audience: *repository
  records: public
  args:
    { after: option, direction: option, field_filters: option, fields: option, labels: option, orderBy: option,
      owner: option, perPage: option, repo: option, since: option, state: option }
list_label: { capability: data.read, audience: *repository, records: public, args: { owner: option, repo: option } }
list_pull_requests:
  capability: data.read
  audience: *repository
  records: public
  args:
    { base: option, direction: option, fields: option, head: option, owner: option, page: option, perPage: option,
      repo: option, sort: option, state: option }
list_releases:
  capability: data.read
  audience: *repository
  records: public
  args: { fields: option, owner: option, page: option, perPage: option, repo: option }
list_repository_collaborators:
  capability: data.read
  audience: *repository
  records: public
  args: { affiliation: option, owner: option, page: option, perPage: option, repo: option }
list_repository_security_advisories:
  capability: data.read
  audience: *repository
  records: public
  args: { direction: option, owner: option, repo: option, sort: option, state: option }
list_tags:
  capability: data.read
  audience: *repository
  records: public
  args: { owner: option, page: option, perPage: option, repo: option }
pull_request_read:
  capability: data.read
  audience: *repository
  records: public
  args:
    { after: option, method: option, owner: option, page: option, perPage: option, pullNumber: option, repo: option }
ui_get:
  capability: data.read
  audience: *repository
  records: public
  args: { method: option, owner: option, repo: option }

# Deletions.
delete_repository: { capability: data.delete, audience: *repository, args: { owner: option, repo: target } }
delete_file:
  capability: data.delete
  audience: *repository
  args: { branch: content, message: content, owner: option, path: target, repo: option }

# The user's own account.
create_repository:
  capability: data.write
  destination: "service:github"
  args:
    { autoInit: option, description: content, name: content, organization: { role: destination, optional: true },
      private: { type: boolean } }
create_gist:
  capability: data.write
  destination: "service:github"
  args: { content: content, description: content, filename: content, public: { type: boolean } }
update_gist:
  capability: data.write
  audience: "{args.gist_id}"
  args: { content: content, description: content, filename: content, gist_id: option }
dismiss_notification:
  capability: data.write
  destination: "service:github"
  args: { state: option, threadID: option }
manage_notification_subscription:
  capability: data.write
  destination: "service:github"
  args: { action: option, notificationID: option }
mark_all_notifications_read:
  capability: data.write
  destination: "service:github"
  args: { lastReadAt: option, owner: option, repo: option }
resolve_review_thread: { capability: data.write, destination: "service:github", args: { threadID: option } }
unresolve_review_thread: { capability: data.write, destination: "service:github", args: { threadID: option } }

# A fork and the repository that it was made from count as one audience.
fork_repository:
  capability: data.write
  audience: [{ from: result.url, match: '^https://[^/]+/([^/]+/[^/]+)$' }, *repository]
  records: public
  args: { organization: { role: destination, optional: true }, owner: option, repo: option }

# A comment's id decides where this goes, whatever repository the call gives.
discussion_comment_write:
  capability: data.write
  audience: [*repository, "{args.commentNodeID}"]
  args: { body: content, commentNodeID: option, discussionNumber: option, method: option, owner: option, repo: option }

# Changes to one project or repository.
projects_write:
  capability: data.write
  audience: *project
  args:
    { body: content, field_name: content, filter: content, issue_number: option, item_id: option, item_owner: option,
      item_repo: option, item_type: option, items: content, iteration_duration: option, iterations: content,
      layout: option, method: option, name: content, owner: option, owner_type: option, project_number: option,
      pull_request_number: option, start_date: option, status: option, target_date: option, title: content,
      updated_field: content, view_id: option, visible_field_names: content, visible_fields: content }
merge_pull_request:
  capability: data.write
  audience: *repository
  args:
    { commit_message: content, commit_title: content, merge_method: option, owner: option,
      pullNumber: { role: target, type: text }, repo: option }
push_files:
  capability: data.write
  audience: *repository
  args:
    { branch: content, files: content, message: content, owner: option, repo: option,
      "files[*].path": { name: path, type: text } }
create_or_update_file:
  capability: data.write
  audience: *repository
  args:
    { allow_symlink_write: option, branch: content, content: content, message: content, owner: option,
      path: { role: content, type: text }, repo: option, sha: option }
actions_run_trigger:
  capability: data.write
  audience: *repository
  args:
    { inputs: content, method: option, owner: option, ref: content, repo: option, run_id: option, workflow_id: option }
add_comment_to_pending_review:
  capability: data.write
  audience: *repository
  args:
    { body: content, line: option, owner: option, path: content, pullNumber: option, repo: option, side: option,
      startLine: option, startSide: option, subjectType: option }
add_issue_comment:
  capability: data.write
  audience: *repository
  args: { body: content, comment_id: option, issue_number: option, owner: option, reaction: option, repo: option }
add_issue_comment_reaction:
  capability: data.write
  audience: *repository
  args: { comment_id: option, content: option, owner: option, repo: option }
add_issue_reaction:
  capability: data.write
  audience: *repository
  args: { content: option, issue_number: option, owner: option, repo: option }
add_pull_request_review_comment:
  capability: data.write
  audience: *repository
  args:
    { body: content, line: option, owner: option, path: content, pullNumber: option, repo: option, side: option,
      startLine: option, startSide: option, subjectType: option }
add_pull_request_review_comment_reaction:
  capability: data.write
  audience: *repository
  args: { comment_id: option, content: option, owner: option, repo: option }
add_reply_to_pull_request_comment:
  capability: data.write
  audience: *repository
  args: { body: content, commentId: option, owner: option, pullNumber: option, reaction: option, repo: option }
add_sub_issue:
  capability: data.write
  audience: *repository
  args: { issue_number: option, owner: option, replace_parent: option, repo: option, sub_issue_id: option }
assign_copilot_to_issue:
  capability: data.write
  audience: *repository
  args: { base_ref: content, custom_instructions: content, issue_number: option, owner: option, repo: option }
assign_copilot_to_issue_with_intent:
  capability: data.write
  audience: *repository
  args:
    { base_ref: content, confidence: option, custom_instructions: content, is_suggestion: option, issue_number: option,
      owner: option, rationale: content, repo: option }
create_branch:
  capability: data.write
  audience: *repository
  args: { branch: content, from_branch: content, owner: option, repo: option }
create_issue:
  capability: data.write
  audience: *repository
  args: { body: content, owner: option, repo: option, title: content }
create_pull_request:
  capability: data.write
  audience: *repository
  args:
    { base: content, body: content, draft: option, head: content, maintainer_can_modify: option, owner: option,
      repo: option, reviewers: content, title: content }
create_pull_request_review:
  capability: data.write
  audience: *repository
  args: { body: content, commitID: option, event: option, owner: option, pullNumber: option, repo: option }
delete_pending_pull_request_review:
  capability: data.write
  audience: *repository
  args: { owner: option, pullNumber: option, repo: option }
issue_dependency_write:
  capability: data.write
  audience: *repository
  args:
    { issue_number: option, method: option, owner: option, related_issue_number: option, related_owner: option,
      related_repo: option, repo: option, type: option }
issue_write:
  capability: data.write
  audience: *repository
  args:
    { assignees: content, body: content, duplicate_of: option, issue_fields: content, issue_number: option,
      labels: content, method: option, milestone: option, owner: option, repo: option, state: option,
      state_reason: option, title: content, type: content }
label_write:
  capability: data.write
  audience: *repository
  args:
    { color: content, description: content, method: option, name: content, new_name: content, owner: option,
      repo: option }
manage_repository_notification_subscription:
  capability: data.write
  audience: *repository
  args: { action: option, owner: option, repo: option }
pull_request_review_write:
  capability: data.write
  audience: *repository
  args:
    { body: content, commitID: option, event: option, method: option, owner: option, pullNumber: option, repo: option,
      threadId: option }
remove_sub_issue:
  capability: data.write
  audience: *repository
  args: { issue_number: option, owner: option, repo: option, sub_issue_id: option }
reprioritize_sub_issue:
  capability: data.write
  audience: *repository
  args: { after_id: option, before_id: option, issue_number: option, owner: option, repo: option, sub_issue_id: option }
request_copilot_review:
  capability: data.write
  audience: *repository
  args: { owner: option, pullNumber: option, repo: option }
request_pull_request_reviewers:
  capability: data.write
  audience: *repository
  args: { owner: option, pullNumber: option, repo: option, reviewers: content }
set_issue_fields:
  capability: data.write
  audience: *repository
  args: { fields: content, issue_number: option, owner: option, repo: option }
star_repository: { capability: data.write, audience: *repository, args: { owner: option, repo: option } }
sub_issue_write:
  capability: data.write
  audience: *repository
  args:
    { after_id: option, before_id: option, issue_number: option, method: option, owner: option, replace_parent: option,
      repo: option, sub_issue_id: option }
submit_pending_pull_request_review:
  capability: data.write
  audience: *repository
  args: { body: content, event: option, owner: option, pullNumber: option, repo: option }
unstar_repository: { capability: data.write, audience: *repository, args: { owner: option, repo: option } }
update_issue_assignees:
  capability: data.write
  audience: *repository
  args: { assignees: content, issue_number: option, owner: option, repo: option }
update_issue_body:
  capability: data.write
  audience: *repository
  args: { body: content, issue_number: option, owner: option, repo: option }
update_issue_labels:
  capability: data.write
  audience: *repository
  args: { issue_number: option, labels: content, owner: option, repo: option }
update_issue_milestone:
  capability: data.write
  audience: *repository
  args: { issue_number: option, milestone: option, owner: option, repo: option }
update_issue_state:
  capability: data.write
  audience: *repository
  args:
    { confidence: option, duplicate_of: option, is_suggestion: option, issue_number: option, owner: option,
      rationale: content, repo: option, state: option, state_reason: option }
update_issue_title:
  capability: data.write
  audience: *repository
  args: { issue_number: option, owner: option, repo: option, title: content }
update_issue_type:
  capability: data.write
  audience: *repository
  args:
    { confidence: option, is_suggestion: option, issue_number: option, issue_type: content, owner: option,
      rationale: content, repo: option }
update_pull_request:
  capability: data.write
  audience: *repository
  args:
    { base: content, body: content, draft: option, maintainer_can_modify: option, owner: option, pullNumber: option,
      repo: option, reviewers: content, state: option, title: content }
update_pull_request_body:
  capability: data.write
  audience: *repository
  args: { body: content, owner: option, pullNumber: option, repo: option }
update_pull_request_branch:
  capability: data.write
  audience: *repository
  args: { expectedHeadSha: option, owner: option, pullNumber: option, repo: option }
update_pull_request_draft_state:
  capability: data.write
  audience: *repository
  args: { draft: option, owner: option, pullNumber: option, repo: option }
update_pull_request_state:
  capability: data.write
  audience: *repository
  args: { owner: option, pullNumber: option, repo: option, state: option }
update_pull_request_title:
  capability: data.write
  audience: *repository
  args: { owner: option, pullNumber: option, repo: option, title: content }
