# @modelcontextprotocol/server-filesystem

read_text_file: &read { capability: file.read, args: { path: target, head: option, tail: option } }
read_file: *read
read_media_file: { capability: file.read, args: { path: target } }
read_multiple_files: { capability: file.read, args: { paths: target } }

write_file: { capability: file.write, args: { path: target, content: content } }
edit_file: { capability: file.write, args: { path: target, edits: content, dryRun: { type: boolean } } }
create_directory: { capability: file.write, args: { path: target } }
move_file: { capability: file.write, args: { source: moved_from, destination: target } }

# These show names, not content.
list_directory: { capability: data.read, args: { path: &place folder } }
list_directory_with_sizes: { capability: data.read, args: { path: *place, sortBy: option } }
directory_tree: { capability: data.read, args: { path: *place, excludePatterns: option } }
search_files: { capability: data.read, args: { path: *place, pattern: option, excludePatterns: option } }
get_file_info: { capability: data.read, args: { path: *place } }
list_allowed_directories: { capability: data.read, result: trusted }
