# @notionhq/notion-mcp-server. An audience is a page or a database, with the blocks, rows and pages found in it.

# A search gives titles and properties, and no content.
API-get-user: { capability: data.read, audience: [], records: public, args: { user_id: option } }
API-get-users:
  capability: data.read
  audience: []
  records: public
  args: { start_cursor: option, page_size: option }
API-get-self: { capability: data.read, audience: [], records: public }
API-post-search:
  capability: data.read
  audience: []
  records: public
  args: { query: { type: text }, sort: option, filter: option, start_cursor: option, page_size: option }

# Reads.
API-retrieve-a-page:
  capability: data.read
  audience: &page "{args.page_id}"
  records: public
  args: { page_id: option, filter_properties: option }
API-retrieve-a-page-property:
  capability: data.read
  audience: *page
  records: public
  args: { page_id: option, property_id: option, page_size: option, start_cursor: option }
API-retrieve-page-markdown:
  capability: data.read
  audience: *page
  records: public
  args: { page_id: option, include_transcript: option }
API-get-block-children:
  capability: data.read
  audience: &block "{args.block_id}"
  records: public
  args: { block_id: option, start_cursor: option, page_size: option }
API-retrieve-a-block: { capability: data.read, audience: *block, records: public, args: { block_id: option } }
API-retrieve-a-comment:
  capability: data.read
  audience: *block
  records: public
  args: { block_id: option, start_cursor: option, page_size: option }
API-query-data-source:
  capability: data.read
  audience: &data_source "{args.data_source_id}"
  records: public
  args:
    { data_source_id: option, filter_properties: option, filter: option, sorts: option, start_cursor: option,
      page_size: option, archived: option, in_trash: option }
API-retrieve-a-data-source:
  capability: data.read
  audience: *data_source
  records: public
  args: { data_source_id: option }
API-list-data-source-templates:
  capability: data.read
  audience: *data_source
  records: public
  args: { data_source_id: option, start_cursor: option, page_size: option }
API-retrieve-a-database:
  capability: data.read
  audience: &database "{args.database_id}"
  records: public
  args: { database_id: option }

# Changes. A `parent` is an object or its JSON, and the id in it is the audience.
API-post-page:
  capability: data.write
  audience: &parent
    - { from: args.parent, match: '"\w+_id"\s*:\s*"([^"]+)"', unless: '\\' }
    - { from: args.parent, unless: '^\s*\{|^\w+_id$' }
  records: public
  args: { parent: option, properties: content, children: content, icon: content, cover: content }
API-create-a-comment:
  capability: data.write
  audience: *parent
  records: public
  args: { parent: option, rich_text: content }
API-create-a-data-source:
  capability: data.write
  audience: *parent
  records: public
  args: { parent: option, properties: content, title: content }
API-move-page: { capability: access.change, audience: *parent, args: { page_id: target, parent: option } }
API-patch-block-children:
  capability: data.write
  audience: *block
  records: public
  args: { block_id: option, children: content, after: option }
API-update-a-block:
  capability: data.write
  audience: *block
  records: public
  args: { block_id: option, type: content, archived: { type: boolean } }
API-patch-page:
  capability: data.write
  audience: *page
  args:
    { page_id: option, properties: content, in_trash: { type: boolean }, archived: { type: boolean }, icon: content,
      cover: content }
API-update-page-markdown:
  capability: data.write
  audience: *page
  args:
    { page_id: option, type: option, replace_content: content, update_content: content, insert_content: content,
      replace_content_range: content }
API-update-a-data-source:
  capability: data.write
  audience: *data_source
  args: { data_source_id: option, title: content, description: content, properties: content }
API-delete-a-block: { capability: data.delete, audience: *block, args: { block_id: target } }
