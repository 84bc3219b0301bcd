# mcp-atlassian. An audience is a Jira project or a Confluence space.

# Jira: directories and settings.
jira_get_user_profile: { capability: data.read, audience: [], records: public, args: { user_identifier: option } }
jira_search_fields:
  capability: data.read
  audience: []
  records: public
  args: { keyword: option, limit: option, refresh: option }
jira_get_field_options:
  capability: data.read
  audience: []
  records: public
  args:
    { field_id: option, context_id: option, project_key: option, issue_type: option, contains: option,
      return_limit: option, values_only: option }
jira_get_transitions: { capability: data.read, audience: [], records: public, args: { issue_key: option } }
jira_get_agile_boards:
  capability: data.read
  audience: []
  records: public
  args: { board_name: option, project_key: option, board_type: option, start_at: option, limit: option }
jira_get_sprints_from_board:
  capability: data.read
  audience: []
  records: public
  args: { board_id: option, state: option, start_at: option, limit: option }
jira_get_link_types: { capability: data.read, audience: [], records: public, args: { name_filter: option } }
jira_get_project_issue_types: { capability: data.read, audience: [], records: public, args: { project_key: option } }
jira_get_create_fields:
  capability: data.read
  audience: []
  records: public
  args: { project_key: option, issue_type_id: option }
jira_get_project_versions: { capability: data.read, audience: [], records: public, args: { project_key: option } }
jira_get_project_components: { capability: data.read, audience: [], records: public, args: { project_key: option } }
jira_get_all_projects: { capability: data.read, audience: [], records: public, args: { include_archived: option } }
jira_get_project_fields: { capability: data.read, audience: [], records: public, args: { project_key: option } }
jira_get_service_desk_for_project:
  capability: data.read
  audience: []
  records: public
  args: { project_key: option }
jira_get_service_desk_queues:
  capability: data.read
  audience: []
  records: public
  args: { service_desk_id: option, start_at: option, limit: option }
jira_get_request_types:
  capability: data.read
  audience: []
  records: public
  args: { service_desk_id: option, start_at: option, limit: option }
jira_get_request_type_fields:
  capability: data.read
  audience: []
  records: public
  args: { service_desk_id: option, request_type_id: option }
jira_search_assignable_users:
  capability: data.read
  audience: []
  records: public
  args: { query: { type: text }, project_key: option, issue_key: option, limit: option }
jira_search_projects:
  capability: data.read
  audience: []
  records: public
  args: { query: { type: text }, max_results: option, current_project_ids: option }

# Jira: reads. A search is of the projects that its answer gives, or else of the one that its query is kept to.
jira_get_issue_watchers:
  capability: data.read
  audience: &issue { from: args.issue_key, match: &key '([A-Z][A-Z0-9_]*)-\d' }
  records: public
  args: { issue_key: option }
jira_get_issue:
  capability: data.read
  audience: *issue
  records: public
  args:
    { issue_key: option, fields: option, expand: option, comment_limit: option, properties: option,
      update_history: option, include: option, use_display_names: option }
jira_get_worklog: { capability: data.read, audience: *issue, records: public, args: { issue_key: option } }
jira_download_attachments: { capability: data.read, audience: *issue, records: public, args: { issue_key: option } }
jira_get_issue_images: { capability: data.read, audience: *issue, records: public, args: { issue_key: option } }
jira_get_issue_proforma_forms: { capability: data.read, audience: *issue, records: public, args: { issue_key: option } }
jira_get_proforma_form_details:
  capability: data.read
  audience: *issue
  records: public
  args: { issue_key: option, form_id: option }
jira_get_issue_dates:
  capability: data.read
  audience: *issue
  records: public
  args: { issue_key: option, include_status_changes: option, include_status_summary: option }
jira_get_issue_sla:
  capability: data.read
  audience: *issue
  records: public
  args: { issue_key: option, metrics: option, working_hours_only: option, include_raw_dates: option }
jira_get_issue_development_info:
  capability: data.read
  audience: *issue
  records: public
  args: { issue_key: option, application_type: option, data_type: option }
jira_get_project_issues:
  capability: data.read
  audience: &project "{args.project_key}"
  records: public
  args: { project_key: option, limit: option, start_at: option }
jira_get_project_epic_hierarchy:
  capability: data.read
  audience: *project
  records: public
  args: { project_key: option, max_epics: option }
jira_batch_get_changelogs:
  capability: data.read
  audience: { from: args.issue_ids_or_keys, match: *key, unless: '(^|,)\s*\d' }
  records: public
  args: { issue_ids_or_keys: option, fields: option, limit: option }
jira_get_issues_development_info:
  capability: data.read
  audience: { from: args.issue_keys, match: *key }
  records: public
  args: { issue_keys: option, application_type: option, data_type: option }
jira_get_sprint_issues:
  capability: data.read
  audience: &found { from: "result.issues[*].key", match: *key }
  records: public
  args: { sprint_id: option, fields: option, start_at: option, limit: option }
jira_get_queue_issues:
  capability: data.read
  audience: *found
  records: public
  args: { service_desk_id: option, queue_id: option, start_at: option, limit: option }
jira_search:
  capability: data.read
  audience:
    - *found
    - { from: args.jql, match: '(?i)^\s*project\s*=\s*"?(\w+)"?(?:\s|$)', unless: '(?i)\bor\b|\|' }
  records: public
  args:
    { jql: { type: text }, fields: option, limit: option, start_at: option, projects_filter: option, expand: option,
      page_token: option, use_display_names: option }
jira_get_board_issues:
  capability: data.read
  audience:
    - *found
    - { from: args.jql, match: '(?i)^\s*project\s*=\s*"?(\w+)"?(?:\s|$)', unless: '(?i)\bor\b|\|' }
  records: public
  args: { board_id: option, jql: { type: text }, fields: option, start_at: option, limit: option, expand: option }
jira_get_cross_project_dependencies:
  capability: data.read
  audience: { from: result, match: *key }
  records: public
  args: { project_key: option, max_issues: option }

# Jira: changes.
jira_delete_issue: { capability: data.delete, audience: *issue, args: { issue_key: target } }
jira_remove_issue_link: { capability: data.delete, destination: "service:jira", args: { link_id: target } }
jira_move_issue:
  capability: access.change
  audience: "{args.target_project_key}"
  args: { issue_key: target, target_project_key: option }
jira_add_watcher:
  capability: data.write
  audience: *issue
  args: { issue_key: option, user_identifier: destination }
jira_remove_watcher:
  capability: data.write
  audience: *issue
  args: { issue_key: option, username: option, account_id: option }
jira_update_issue:
  capability: data.write
  audience: *issue
  args:
    { issue_key: option, fields: content, additional_fields: content, components: content, attachments: { type: path },
      return_fields: option }
jira_assign_issue: { capability: data.write, audience: *issue, args: { issue_key: option, assignee: option } }
jira_add_comment:
  capability: data.write
  audience: *issue
  args: { issue_key: option, body: content, visibility: option, public: { type: boolean } }
jira_edit_comment:
  capability: data.write
  audience: *issue
  args: { issue_key: option, comment_id: option, body: content, visibility: option }
jira_add_worklog:
  capability: data.write
  audience: *issue
  args:
    { issue_key: option, time_spent: option, comment: content, started: option, original_estimate: option,
      remaining_estimate: option }
jira_link_to_epic: { capability: data.write, audience: *issue, args: { issue_key: option, epic_key: option } }
jira_create_remote_issue_link:
  capability: data.write
  audience: *issue
  args: { issue_key: option, url: content, title: content, summary: content, relationship: content, icon_url: content }
jira_transition_issue:
  capability: data.write
  audience: *issue
  args: { issue_key: option, transition_id: option, fields: content, comment: content }
jira_update_proforma_form_answers:
  capability: data.write
  audience: *issue
  args: { issue_key: option, form_id: option, answers: content }
jira_create_issue:
  capability: data.write
  audience: *project
  args:
    { project_key: option, summary: content, issue_type: option, assignee: option, description: content,
      components: content, additional_fields: content }
jira_create_version:
  capability: data.write
  audience: *project
  args: { project_key: option, name: content, start_date: option, release_date: option, description: content }
jira_batch_create_versions:
  capability: data.write
  audience: *project
  args: { project_key: option, versions: content }
jira_batch_create_issues:
  capability: data.write
  audience: { from: args.issues, match: '"project_key"\s*:\s*"([^"]*)"', unless: '\\u00[4-7]' }
  args: { issues: content, validate_only: option }
jira_create_issue_link:
  capability: data.write
  audience: [{ from: args.inward_issue_key, match: *key }, { from: args.outward_issue_key, match: *key }]
  args:
    { link_type: option, inward_issue_key: option, outward_issue_key: option, comment: content,
      comment_visibility: option }
jira_add_issues_to_sprint:
  capability: data.write
  audience: { from: args.issue_keys, match: *key }
  args: { sprint_id: option, issue_keys: option }
jira_move_issues_to_backlog:
  capability: data.write
  audience: { from: args.issue_keys, match: *key }
  args: { issue_keys: option }
jira_create_sprint:
  capability: data.write
  destination: "service:jira"
  args: { board_id: option, name: content, start_date: option, end_date: option, goal: content }
jira_update_sprint:
  capability: data.write
  destination: "service:jira"
  args: { sprint_id: option, name: content, state: option, start_date: option, end_date: option, goal: content }
jira_update_version:
  capability: data.write
  destination: "service:jira"
  args:
    { version_id: option, name: content, description: content, start_date: option, release_date: option,
      archived: option, released: option }
jira_create_customer_request:
  capability: data.write
  destination: "service:jira"
  args:
    { service_desk_id: option, request_type_id: option, request_field_values: content,
      raise_on_behalf_of: { role: destination, optional: true },
      request_participants: { role: destination, optional: true }, attachments: content, strict_on_behalf: option }

# Confluence: reads. An id is an audience of its own until an answer shows which space it is in.
confluence_list_page_templates:
  capability: data.read
  audience: []
  records: public
  args: { space_key: option, limit: option }
confluence_get_page_template: { capability: data.read, audience: [], records: public, args: { template_id: option } }
confluence_get_space_permissions:
  capability: data.read
  audience: []
  records: public
  args: { space_id: option, limit: option, cursor: option }
confluence_check_content_permissions:
  capability: data.read
  audience: []
  records: public
  args: { content_id: option, user_identifier: option, operation: option, subject_type: option }
confluence_get_page_restrictions: { capability: data.read, audience: [], records: public, args: { page_id: option } }
confluence_get_labels: { capability: data.read, audience: [], records: public, args: { page_id: option } }
confluence_get_page_views:
  capability: data.read
  audience: []
  records: public
  args: { page_id: option, include_title: option }
confluence_search_user:
  capability: data.read
  audience: []
  records: public
  args: { query: { type: text }, limit: option, group_name: option }
confluence_search:
  capability: data.read
  audience: { from: "result[*].space.key" }
  records: public
  args: { query: { type: text }, limit: option, spaces_filter: option }
confluence_get_page:
  capability: data.read
  audience: [{ from: result.metadata.space.key }, "{args.page_id}", "{args.space_key}"]
  records: public
  args: { page_id: option, title: option, space_key: option, include_metadata: option, convert_to_markdown: option }
confluence_get_page_children:
  capability: data.read
  audience: "{args.parent_id}"
  records: public
  args:
    { parent_id: option, expand: option, limit: option, include_content: option, convert_to_markdown: option,
      start: option, include_folders: option }
confluence_get_space_page_tree:
  capability: data.read
  audience: &space "{args.space_key}"
  records: public
  args: { space_key: option, limit: option }
confluence_download_attachment:
  capability: data.read
  audience: "{args.attachment_id}"
  args: { attachment_id: option }
confluence_get_comments:
  capability: data.read
  audience: &page "{args.page_id}"
  records: public
  args: { page_id: option }
confluence_get_inline_comments: { capability: data.read, audience: *page, records: public, args: { page_id: option } }
confluence_get_page_history:
  capability: data.read
  audience: *page
  records: public
  args: { page_id: option, version: option, convert_to_markdown: option }
confluence_get_page_diff:
  capability: data.read
  audience: *page
  records: public
  args: { page_id: option, from_version: option, to_version: option }
confluence_get_attachments:
  capability: data.read
  audience: &content "{args.content_id}"
  records: public
  args: { content_id: option, start: option, limit: option, filename: option, media_type: option }
confluence_download_content_attachments:
  capability: data.read
  audience: *content
  records: public
  args: { content_id: option }
confluence_get_page_images: { capability: data.read, audience: *content, records: public, args: { content_id: option } }

# Confluence: changes.
confluence_delete_page: { capability: data.delete, audience: *page, args: { page_id: target } }
confluence_delete_attachment:
  capability: data.delete
  audience: "{args.attachment_id}"
  args: { attachment_id: target }
confluence_set_page_restrictions:
  capability: access.change
  audience: *page
  args:
    { page_id: target, read_users: { role: destination, optional: true },
      read_groups: { role: destination, optional: true }, edit_users: { role: destination, optional: true },
      edit_groups: { role: destination, optional: true } }
confluence_move_page:
  capability: access.change
  audience: ["{args.target_parent_id}", "{args.target_space_key}"]
  args: { page_id: target, target_parent_id: option, target_space_key: option, position: option }
confluence_copy_page:
  capability: data.write
  audience: "{args.destination_space_key}"
  records: public
  args:
    { source_page_id: target, destination_space_key: option, new_title: content, destination_parent_id: option,
      copy_attachments: option }
confluence_create_page:
  capability: data.write
  audience: *space
  records: public
  args:
    { space_key: option, title: content, content: content, parent_id: option, content_format: option,
      enable_heading_anchors: option, include_content: option, emoji: option, content_file: { type: path },
      page_width: option, table_layout: option, subtype: option }
confluence_create_page_from_template:
  capability: data.write
  audience: *space
  records: public
  args: { space_key: option, title: content, template_id: option, parent_id: option }
confluence_reply_to_comment:
  capability: data.write
  audience: "{args.comment_id}"
  args: { comment_id: option, body: content }
confluence_add_label: { capability: data.write, audience: *page, args: { page_id: option, name: content } }
confluence_update_page:
  capability: data.write
  audience: *page
  args:
    { page_id: option, title: content, content: content, is_minor_edit: option, version_comment: content,
      parent_id: option, content_format: option, enable_heading_anchors: option, include_content: option,
      emoji: option, content_file: { type: path }, page_width: option, table_layout: option }
confluence_update_page_section:
  capability: data.write
  audience: *page
  args:
    { page_id: option, heading_text: content, new_content: content, content_format: option, is_minor_edit: option,
      version_comment: content }
confluence_add_comment: { capability: data.write, audience: *page, args: { page_id: option, body: content } }
confluence_add_inline_comment:
  capability: data.write
  audience: *page
  args:
    { page_id: option, body: content, text_selection: content, text_selection_match_count: option,
      text_selection_match_index: option }
confluence_upload_attachment:
  capability: data.write
  audience: *content
  args:
    { content_id: option, file_path: { type: path }, content_base64: content, filename: content, comment: content,
      minor_edit: option }
confluence_upload_attachments:
  capability: data.write
  audience: *content
  args: { content_id: option, file_paths: { type: path }, comment: content, minor_edit: option }
