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
browser_snapshot: &saving { capability: data.read, audience: *site, args: { filename: { type: text } } }
browser_take_screenshot: *saving
browser_find: *saving
browser_console_messages: *saving
browser_network_requests: *saving
browser_network_request: *saving
browser_pdf_save: *saving
browser_start_video: *saving
browser_cookie_list: &cookies { capability: data.read, audience: *site, result: secret }
browser_cookie_get: *cookies
browser_storage_state: { capability: data.read, audience: *site, result: secret, args: { filename: { type: text } } }
browser_close: &look { capability: data.read, audience: *site }
browser_resize: *look
browser_get_config: *look
browser_resume: *look
browser_highlight: *look
browser_hide_highlight: *look
browser_annotate: *look
browser_emulate_media: *look
browser_mouse_move_xy: *look
browser_mouse_wheel: *look
browser_start_recording: *look
browser_stop_recording: *look
browser_route_list: *look
browser_hover: *look
browser_generate_locator: *look
browser_start_tracing: *look
browser_stop_tracing: *look
browser_verify_element_visible: *look
browser_verify_text_visible: *look
browser_verify_list_visible: *look
browser_verify_value: *look
browser_stop_video: *look
browser_video_chapter: *look
browser_video_show_actions: *look
browser_video_hide_actions: *look
browser_wait_for: *look
browser_localstorage_list: *look
browser_localstorage_get: *look
browser_sessionstorage_list: *look
browser_sessionstorage_get: *look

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
