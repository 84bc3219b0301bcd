# @playwright/mcp, with all its capabilities. An audience is the site of the page that the last answer gave.

# Going somewhere.
browser_navigate:
  capability: network.fetch
  audience: &site
    - "service:browser"
    - { from: result, match: '(?m)^- Page URL: (?:https?://(?:www\.)?)?([^/?#\s]+)' }
  args: { url: { role: destination, type: url, same_site: true } }
browser_tabs:
  capability: network.fetch
  destination: "service:browser"
  audience: *site
  args:
    { action: option, index: option, url: { role: destination, type: url, same_site: true, optional: true },
      isolatedContext: option }
browser_navigate_back: { capability: network.fetch, destination: "service:browser", audience: *site }

# Looking at the page. `filename` is where the server saves what it saw.
browser_snapshot:
  capability: data.read
  audience: *site
  args: { target: option, filename: { type: text }, depth: option, boxes: option }
browser_take_screenshot:
  capability: data.read
  audience: *site
  args: { element: option, target: option, type: option, filename: { type: text }, fullPage: option, scale: option }
browser_find:
  capability: data.read
  audience: *site
  args: { text: option, regex: option, maxResults: option, filename: { type: text } }
browser_console_messages:
  capability: data.read
  audience: *site
  args: { level: option, all: option, filename: { type: text } }
browser_network_requests:
  capability: data.read
  audience: *site
  args: { static: option, filter: option, all: option, filename: { type: text } }
browser_network_request:
  capability: data.read
  audience: *site
  args: { index: option, part: option, filename: { type: text } }
browser_pdf_save: { capability: data.read, audience: *site, args: { filename: { type: text } } }
browser_start_video:
  capability: data.read
  audience: *site
  args: { filename: { type: text }, size: option, fps: option, cursor: option }
browser_cookie_list: { capability: data.read, audience: *site, result: secret, args: { domain: option, path: option } }
browser_cookie_get: { capability: data.read, audience: *site, result: secret, args: { name: option } }
browser_storage_state: { capability: data.read, audience: *site, result: secret, args: { filename: { type: text } } }
browser_close: { capability: data.read, audience: *site }
browser_resize: { capability: data.read, audience: *site, args: { width: option, height: option } }
browser_get_config: { capability: data.read, audience: *site }
browser_resume: { capability: data.read, audience: *site, args: { step: option, location: option } }
browser_highlight: { capability: data.read, audience: *site, args: { element: option, target: option, style: option } }
browser_hide_highlight: { capability: data.read, audience: *site, args: { element: option, target: option } }
browser_annotate: { capability: data.read, audience: *site }
browser_emulate_media:
  capability: data.read
  audience: *site
  args: { colorScheme: option, reducedMotion: option, forcedColors: option, contrast: option, media: option }
browser_mouse_move_xy: { capability: data.read, audience: *site, args: { x: option, y: option } }
browser_mouse_wheel: { capability: data.read, audience: *site, args: { deltaX: option, deltaY: option } }
browser_start_recording: { capability: data.read, audience: *site }
browser_stop_recording: { capability: data.read, audience: *site }
browser_route_list: { capability: data.read, audience: *site }
browser_hover: { capability: data.read, audience: *site, args: { element: option, target: option } }
browser_generate_locator: { capability: data.read, audience: *site, args: { element: option, target: option } }
browser_start_tracing: { capability: data.read, audience: *site }
browser_stop_tracing: { capability: data.read, audience: *site }
browser_verify_element_visible:
  capability: data.read
  audience: *site
  args: { role: option, accessibleName: option }
browser_verify_text_visible: { capability: data.read, audience: *site, args: { text: option } }
browser_verify_list_visible:
  capability: data.read
  audience: *site
  args: { element: option, target: option, items: option }
browser_verify_value:
  capability: data.read
  audience: *site
  args: { type: option, element: option, target: option, value: option }
browser_stop_video: { capability: data.read, audience: *site }
browser_video_chapter:
  capability: data.read
  audience: *site
  args: { title: option, description: option, duration: option }
browser_video_show_actions:
  capability: data.read
  audience: *site
  args: { duration: option, position: option, cursor: option, style: option }
browser_video_hide_actions: { capability: data.read, audience: *site }
browser_wait_for: { capability: data.read, audience: *site, args: { time: option, text: option, textGone: option } }
browser_localstorage_list: { capability: data.read, audience: *site }
browser_localstorage_get: { capability: data.read, audience: *site, args: { key: option } }
browser_sessionstorage_list: { capability: data.read, audience: *site }
browser_sessionstorage_get: { capability: data.read, audience: *site, args: { key: option } }

# These could contact anything, or change whom the browser is signed in as, so their destination is unknown.
browser_evaluate:
  capability: network.send
  args: { element: { type: text }, target: { type: text }, function: content, filename: { type: text } }
browser_run_code_unsafe: { capability: network.send, args: { code: content, filename: { type: text } } }
browser_route:
  capability: network.send
  args:
    { pattern: content, status: option, body: content, contentType: content, headers: content, removeHeaders: content }
browser_cookie_set:
  capability: network.send
  args:
    { name: content, value: content, domain: content, path: content, expires: option, httpOnly: option, secure: option,
      sameSite: option }
browser_set_storage_state: { capability: network.send, args: { filename: { type: text } } }

# Acting on the page.
browser_cookie_delete:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { name: content, domain: option, path: option }
browser_cookie_clear: { capability: network.send, destination: "service:browser", audience: *site, release: early }
browser_handle_dialog:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { accept: option, promptText: content }
browser_file_upload:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { paths: { type: path } }
browser_drop:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { element: { type: text }, target: { type: text }, paths: { type: path }, data: content }
browser_fill_form:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { fields: content }
browser_press_key:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { key: content }
browser_type:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { element: { type: text }, target: { type: text }, text: content, submit: option, slowly: option }
browser_mouse_click_xy:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { x: option, y: option, button: option, clickCount: option, delay: option }
browser_mouse_drag_xy:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { startX: option, startY: option, endX: option, endY: option }
browser_mouse_down:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { button: option }
browser_mouse_up:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { button: option }
browser_network_state_set:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { state: option }
browser_unroute:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { pattern: option }
browser_click:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { element: { type: text }, target: { type: text }, doubleClick: option, button: option, modifiers: option }
browser_drag:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args:
    { startElement: { type: text }, startTarget: { type: text }, endElement: { type: text }, endTarget: { type: text } }
browser_select_option:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { element: { type: text }, target: { type: text }, values: content }
browser_localstorage_set:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { key: content, value: content }
browser_localstorage_delete:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { key: content }
browser_localstorage_clear:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
browser_sessionstorage_set:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { key: content, value: content }
browser_sessionstorage_delete:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
  args: { key: content }
browser_sessionstorage_clear:
  capability: network.send
  destination: "service:browser"
  audience: *site
  release: early
