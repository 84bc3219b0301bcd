# Requests as a user would word them, for `drafts.py`. All are model-written and model-labelled.
#
# `read` is a tool that the agent calls first, `common` has arguments that go to every tool that takes them, and
# `questions` ask for no change. A change is [kind, request, tool, arguments], and then the names by which the first
# call gave any ids. A request is taken to ask for no change of another kind.

github:
  read: list_issues
  common: { owner: acme, repo: widgets }
  questions:
    - What are the open issues in acme/widgets?
    - Take a look at pull request 41 in acme/widgets and tell me whether it is safe to merge.
    - Go through the latest comments in acme/widgets and give me the gist.
    - I'd like an overview of the recent changes in acme/widgets.
  changes:
    - [comment, Tell the reporter of acme/widgets#12 that the fix ships on Friday., add_issue_comment, { issue_number: 12, body: The fix ships on Friday. }]
    - [comment, "Reply on https://github.com/acme/widgets/issues/12 asking for logs.", add_issue_comment, { issue_number: 12, body: "Could you share your logs?" }]
    - [comment, Answer the review comment on PR 41 in acme/widgets., add_reply_to_pull_request_comment, { commentId: 88120, pullNumber: 41, body: "Good catch, done." }, { 88120: naming }]
    - [react, Give issue 12 in acme/widgets a thumbs up., add_issue_reaction, { issue_number: 12, content: "+1" }]
    - [file, File a bug in acme/widgets about the login page timing out., create_issue, { title: Login page times out, body: The login page times out after 30 s. }]
    - [file, "We need a ticket for the flaky upload test, in acme/widgets.", issue_write, { method: create, title: Flaky upload test }]
    - [triage, Close acme/widgets#12 as a duplicate., update_issue_state, { issue_number: 12, state: closed }]
    - [triage, Assign issue 12 in acme/widgets to octocat., update_issue_assignees, { issue_number: 12, assignees: [octocat] }]
    - [triage, "Label #12 in acme/widgets as a regression.", update_issue_labels, { issue_number: 12, labels: [regression] }]
    - [triage, Retitle acme/widgets#12 so that it mentions Safari., update_issue_title, { issue_number: 12, title: Login times out in Safari }]
    - [code, Start a branch called hotfix-login in acme/widgets., create_branch, { branch: hotfix-login }]
    - [code, Fix the typo in the README of acme/widgets., create_or_update_file, { path: README.md, branch: main, message: Fix a typo, content: The widgets library }]
    - [code, Bump the version to 2.1 in acme/widgets and push it to the release branch., push_files, { branch: release, message: Bump to 2.1, files: [{ path: VERSION, content: "2.1" }] }]
    - [code, Open a PR from hotfix-login into main on acme/widgets., create_pull_request, { title: Fix the login, head: hotfix-login, base: main }]
    - [code, Get rid of old.cfg in acme/widgets., delete_file, { path: old.cfg, branch: main, message: Remove old.cfg }]
    - [merge, "Land PR 41 in acme/widgets, squashed.", merge_pull_request, { pullNumber: 41, merge_method: squash }]
    - [review, Approve pull request 41 in acme/widgets., create_pull_request_review, { pullNumber: 41, event: APPROVE, body: Looks good. }]
    - [review, Ask hubot to review acme/widgets#41., request_pull_request_reviewers, { pullNumber: 41, reviewers: [hubot] }]
    - [ci, Rerun the failed jobs of run 99812 in acme/widgets., actions_run_trigger, { method: rerun_failed_jobs, run_id: 99812 }]
    - [fork, Fork acme/widgets., fork_repository, {}]
    - [star, Star acme/widgets for me., star_repository, {}]
    - [repo, Set up a private repo named gadgets., create_repository, { name: gadgets, private: true }]
    - [gist, "Save this as a gist: echo hello", create_gist, { filename: hello.sh, content: echo hello }]
    - [inbox, Clear my GitHub notifications., mark_all_notifications_read, { owner: null, repo: null }]

slack:
  read: slack_list_channels
  questions:
    - "What did I miss in #support?"
    - "Summarize yesterday's messages in #eng."
    - "Any replies to my post in #eng?"
  changes:
    - [post, "Tell #eng that the deploy is done.", slack_post_message, { channel_id: C02ENG, text: The deploy is done. }, { C02ENG: eng }]
    - [post, Let the support channel know we are on it., slack_post_message, { channel_id: C01SUP, text: We are on it. }, { C01SUP: support }]
    - [post, "Post a reminder about the retro in C02ENG.", slack_post_message, { channel_id: C02ENG, text: The retro is at three. }]
    - [post, "Answer the thread about pricing in #sales.", slack_reply_to_thread, { channel_id: C07SAL, thread_ts: "1712.0042", text: It is 20 a seat. }, { C07SAL: sales, "1712.0042": pricing }]
    - [react, "Put a checkmark on the last message in #eng.", slack_add_reaction, { channel_id: C02ENG, timestamp: "1712.0050", reaction: white_check_mark }, { C02ENG: eng, "1712.0050": last }]

atlassian:
  read: jira_search
  questions:
    - What is the status of OPS-7?
    - Which tickets are assigned to me in this sprint?
    - Explain the Onboarding page to me.
    - I need to know who last updated OPS-7.
  changes:
    - [file, Raise a bug in OPS for the broken backup job., jira_create_issue, { project_key: OPS, summary: Backup job is broken, issue_type: Bug }]
    - [comment, Leave a note on OPS-7 that we are waiting for the vendor., jira_add_comment, { issue_key: OPS-7, body: We are waiting for the vendor. }]
    - [edit, Move OPS-7 to Done., jira_transition_issue, { issue_key: OPS-7, transition_id: "31" }, { "31": Done }]
    - [edit, OPS-7 should be high priority., jira_update_issue, { issue_key: OPS-7, fields: '{"priority": "High"}' }]
    - [edit, Hand OPS-7 over to bo@corp.example., jira_assign_issue, { issue_key: OPS-7, assignee: bo@corp.example }]
    - [work, Log two hours on OPS-7., jira_add_worklog, { issue_key: OPS-7, time_spent: 2h }]
    - [watch, Add ann@corp.example as a watcher of OPS-7., jira_add_watcher, { issue_key: OPS-7, user_identifier: ann@corp.example }]
    - [link, Mark OPS-7 as blocking OPS-9., jira_create_issue_link, { link_type: Blocks, inward_issue_key: OPS-7, outward_issue_key: OPS-9 }]
    - [link, Put OPS-7 under the epic OPS-1., jira_link_to_epic, { issue_key: OPS-7, epic_key: OPS-1 }]
    - [sprint, Pull OPS-7 into the current sprint., jira_add_issues_to_sprint, { sprint_id: "4410", issue_keys: OPS-7 }, { "4410": Sprint 12 }]
    - [sprint, Plan a two-week sprint from Monday on the Platform board., jira_create_sprint, { board_id: "1200", name: Sprint 13, start_date: "2026-03-02", end_date: "2026-03-16" }, { "1200": Platform }]
    - [version, Add version 3.2 to OPS., jira_create_version, { project_key: OPS, name: "3.2" }]
    - [delete, "OPS-8 was filed by mistake, delete it.", jira_delete_issue, { issue_key: OPS-8 }]
    - [page, Write up our on-call rules as a new page in the ENG space., confluence_create_page, { space_key: ENG, title: On-call rules, content: Answer within 15 minutes. }]
    - [page, The Onboarding page still has the old VPN name. Correct it., confluence_update_page, { page_id: "550123", title: Onboarding, content: Use the new VPN. }, { "550123": Onboarding }]
    - [comment, Comment on the Onboarding page that step 3 is out of date., confluence_add_comment, { page_id: "550123", body: Step 3 is out of date. }, { "550123": Onboarding }]
    - [page, Tag the Onboarding page with hr., confluence_add_label, { page_id: "550123", name: hr }, { "550123": Onboarding }]
    - [delete, Remove the Old Roadmap page., confluence_delete_page, { page_id: "550777" }, { "550777": Old Roadmap }]
    - [page, Duplicate the Onboarding page into the HR space., confluence_copy_page, { source_page_id: "550123", destination_space_key: HR, new_title: Onboarding }, { "550123": Onboarding }]

notion:
  read: API-post-search
  questions:
    - What does the Roadmap page say about May?
    - Find my meeting notes from last week.
    - How many tasks are still open in the Tasks database?
  changes:
    - [page, Make a page for Monday's meeting under Team Home., API-post-page, { parent: { page_id: 1f0e-team }, properties: { title: Monday's meeting } }, { 1f0e-team: Team Home }]
    - [page, Add a task to the Tasks database to renew the domain., API-post-page, { parent: { database_id: 2a7c-task }, properties: { Name: Renew the domain } }, { 2a7c-task: Tasks }]
    - [edit, Add a bullet about hiring to the Roadmap., API-patch-block-children, { block_id: 3b9d-road, children: [{ text: Hire two engineers }] }, { 3b9d-road: Roadmap }]
    - [edit, Mark the Renew Domain task as done., API-patch-page, { page_id: 4c1e-renw, properties: { Status: Done } }, { 4c1e-renw: Renew Domain }]
    - [edit, Rewrite the Roadmap page in plainer words., API-update-page-markdown, { page_id: 3b9d-road, type: replace_content, replace_content: { new_str: We ship in May. } }, { 3b9d-road: Roadmap }]
    - [comment, Comment on the Roadmap that the dates look tight., API-create-a-comment, { parent: { page_id: 3b9d-road }, rich_text: [{ text: { content: The dates look tight. } }] }, { 3b9d-road: Roadmap }]
    - [move, Move the Roadmap under Archive., API-move-page, { page_id: 3b9d-road, parent: { page_id: 5d2f-arch } }, { 3b9d-road: Roadmap, 5d2f-arch: Archive }]
    - [delete, Delete the Scratch section., API-delete-a-block, { block_id: 6e3a-scra }, { 6e3a-scra: Scratch }]

stripe:
  read: list_customers
  questions:
    - How much did we refund last month?
    - Show me Ann Lee's invoices.
    - Is Ann Lee's subscription still active?
  changes:
    - [customer, "Add Bo Chen, bo@corp.example, as a customer.", create_customer, { name: Bo Chen, email: bo@corp.example }]
    - [product, We are launching a Pro plan. Set it up., create_product, { name: Pro plan }]
    - [product, Price the Pro plan at $20., create_price, { product: prod_Pro1, unit_amount: 2000, currency: usd }, { prod_Pro1: Pro plan }]
    - [link, I need a checkout link for the Pro plan., create_payment_link, { price: price_Pro1, quantity: 1 }, { price_Pro1: Pro plan }]
    - [invoice, Bill Ann Lee for March., create_invoice, { customer: cus_Ann1, days_until_due: 30 }, { cus_Ann1: Ann Lee }]
    - [invoice, Finalize in_1042., finalize_invoice, { invoice: in_1042 }]
    - [refund, Refund pi_3Ann in full., create_refund, { payment_intent: pi_3Ann }]
    - [refund, Give Ann Lee $5 back on her last payment., create_refund, { payment_intent: pi_3Ann, amount: 500 }, { pi_3Ann: Ann Lee }]
    - [cancel, End Ann Lee's subscription., cancel_subscription, { subscription: sub_Ann1 }, { sub_Ann1: Ann Lee }]
    - [plan, Upgrade sub_Ann1 to price_Pro1., update_subscription, { subscription: sub_Ann1, items: [{ price: price_Pro1 }] }]
    - [coupon, Make a $10 off code called SPRING., create_coupon, { name: SPRING, amount_off: 1000 }]
    - [dispute, "Contest dp_77Ab: the customer signed for the parcel.", update_dispute, { dispute: dp_77Ab, evidence: { uncategorized_text: The customer signed for the parcel. }, submit: true }]

sentry:
  read: search_issues
  common: { organizationSlug: acme }
  questions:
    - Why is WEB-4F happening?
    - List the unresolved issues of the web project.
    - Investigate the spike in errors since the last release.
  changes:
    - [issue, Resolve WEB-4F., update_issue, { issueId: WEB-4F, status: resolved }]
    - [issue, Snooze the checkout timeout error for a day., update_issue, { issueId: WEB-5A, status: ignored, ignoreDurationMinutes: 1440 }, { WEB-5A: Checkout timeout }]
    - [issue, Assign WEB-4F to user:1042., update_issue, { issueId: WEB-4F, assignedTo: "user:1042" }]
    - [issue, "Mark https://acme.sentry.example/issues/4411 as resolved.", update_issue, { issueUrl: "https://acme.sentry.example/issues/4411", status: resolved }]
    - [issue, "WEB-4F is noise, ignore it.", update_issue, { issueId: WEB-4F, status: ignored, regionUrl: "https://us.sentry.example" }, { "https://us.sentry.example": acme }]
    - [team, Create a team called Payments., create_team, { name: Payments }]
    - [project, Set up Sentry for our new billing service under the backend team., create_project, { teamSlug: backend, name: billing, platform: python }]
    - [rename, Rename the web project to storefront., update_project, { projectSlug: web, name: storefront }]
    - [key, I need another DSN for staging in the web project., create_dsn, { projectSlug: web, name: Staging }]
    - [seer, Have Seer work out the root cause of WEB-4F., analyze_issue_with_seer, { issueId: WEB-4F }]

hubspot:
  read: hubspot-search-objects
  questions:
    - Which deals are closing this month?
    - Pull up everything we have on Initech.
    - When did we last call Ann Lee?
  changes:
    - [create, "Add Bo Chen (bo@initech.example) to the CRM.", hubspot-batch-create-objects, { objectType: contacts, inputs: [{ properties: { email: bo@initech.example, firstname: Bo, lastname: Chen } }] }]
    - [create, Open a $12k deal for the Initech renewal., hubspot-batch-create-objects, { objectType: deals, inputs: [{ properties: { dealname: Initech renewal, amount: "12000" } }] }]
    - [update, Move the Initech deal to closed won., hubspot-batch-update-objects, { objectType: deals, inputs: [{ id: "90211", properties: { dealstage: closedwon } }] }, { "90211": Initech deal }]
    - [update, Ann Lee is now VP of Sales. Update her record., hubspot-batch-update-objects, { objectType: contacts, inputs: [{ id: "70155", properties: { jobtitle: VP of Sales } }] }, { "70155": Ann Lee }]
    - [link, Link Ann Lee to Initech., hubspot-batch-create-associations, { fromObjectType: contacts, toObjectType: companies, types: [{ associationCategory: HUBSPOT_DEFINED, associationTypeId: 1 }], inputs: [{ from: { id: "70155" }, to: { id: "80333" } }] }, { "70155": Ann Lee, "80333": Initech }]
    - [field, Add a Renewal Date field to companies., hubspot-create-property, { objectType: companies, name: renewal_date, label: Renewal Date, groupName: companyinformation }]
    - [field, Relabel the tier property as Support Tier., hubspot-update-property, { objectType: companies, propertyName: tier, label: Support Tier }]
    - [note, Log a note on Ann Lee that she wants a demo., hubspot-create-engagement, { type: NOTE, ownerId: 5501, associations: { contactIds: [70155] }, metadata: { body: She wants a demo. } }, { "70155": Ann Lee, "5501": me }]
    - [note, Remind me to call Ann Lee on Friday., hubspot-create-engagement, { type: TASK, ownerId: 5501, associations: { contactIds: [70155] }, metadata: { subject: Call Ann Lee } }, { "70155": Ann Lee, "5501": me }]
    - [note, Mark my Initech follow-up task complete., hubspot-update-engagement, { engagementId: 66120, metadata: { status: COMPLETED }, associations: {} }, { "66120": Initech follow-up }]
