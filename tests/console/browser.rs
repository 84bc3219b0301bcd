//! Headless Chromium, through ChromeDriver. `CHROMEDRIVER` and `CHROMIUM` name them, if they are not on the path.

use std::cell::Cell;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::service::{Client, Server, eventually};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const PHONE: u64 = 390;
pub const DESKTOP: u64 = 1280;

pub struct Browser {
    driver: Child,
    client: Client,
    session: String,
    site: String,
    width: Cell<u64>,
    _folder: TempDir,
}

impl Browser {
    pub fn start(server: &Server) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let program = std::env::var("CHROMEDRIVER").unwrap_or_else(|_| "chromedriver".to_owned());
        let mut command = Command::new(&program);
        command.arg("--port=0").process_group(0).stdin(Stdio::null()).stdout(Stdio::piped());
        command.envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, folder.path())));
        let mut driver =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}; use `make test`"));
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        std::thread::spawn(move || lines.count());
        let client = Client::new(&format!("http://127.0.0.1:{}", port.unwrap()), "");
        let mut browser = Self {
            driver,
            client,
            session: String::new(),
            site: server.url.clone(),
            width: Cell::new(0),
            _folder: folder,
        };

        let mut flags = vec![
            "--headless",
            "--hide-scrollbars",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // As root, Chromium does not start with its sandbox.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut options = json!({ "args": flags });
        std::env::var("CHROMIUM").into_iter().for_each(|binary| options["binary"] = binary.into());
        let wanted = json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "WARNING" } });
        let begun =
            browser.client.post("/session", json!({ "capabilities": { "alwaysMatch": wanted } })).ok();
        browser.session = format!("/session/{}", begun["value"]["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn ask(&self, command: &str, body: Value) -> Value {
        self.client.post(&format!("{}/{command}", self.session), body).ok()["value"].take()
    }

    pub fn open(&self, path: &str) {
        self.ask("url", json!({ "url": format!("{}{path}", self.site) }));
    }

    /// The driver's scripts are not subject to the page's content security policy.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.ask("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// As it is rendered.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().to_owned()
    }

    pub fn resize(&self, width: u64) {
        if self.width.replace(width) == width {
            return;
        }
        let window = json!({"width": width, "height": 720, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", window);
    }

    /// The element must show these texts, in this order, on a phone and on a desktop. The window is left at the size
    /// that it did not have.
    #[track_caller]
    pub fn sees(&self, selector: &str, parts: &[&str]) {
        for width in if self.width.get() == PHONE { [PHONE, DESKTOP] } else { [DESKTOP, PHONE] } {
            self.resize(width);
            let text = Vec::from_iter(self.text(selector).split_whitespace()).join(" ");
            parts.iter().fold(text.as_str(), |rest, part| {
                rest.split_once(part)
                    .unwrap_or_else(|| panic!("at {width}, {selector} lacks {part:?}: {text}"))
                    .1
            });
        }
    }

    /// Tabs to the link or the button that begins with this text, and follows it.
    #[track_caller]
    pub fn choose(&self, text: &str) {
        self.tab_to(text);
        self.enter();
    }

    /// Tabs to the field with this name, and types.
    #[track_caller]
    pub fn fill(&self, name: &str, keys: &str) {
        let is_there = |_| {
            self.press(TAB);
            self.evaluate("document.activeElement.name") == name
        };
        assert!((0..40).any(is_there), "the keyboard does not reach the field {name:?}");
        self.enter_text(keys);
    }

    /// A text field takes it in one piece, as from an input method, which is much quicker than key by key.
    fn enter_text(&self, text: &str) {
        match self.evaluate("document.activeElement.type").as_str() {
            Some("select-one" | "date") => self.press(text),
            _ => _ = self.devtools("Input.insertText", json!({ "text": text })),
        }
    }

    pub fn count(&self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    /// Types at whatever has the focus.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.ask(
            "actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}),
        );
    }

    /// Presses Tab until the focus is on what begins with this text, where it must show.
    #[track_caller]
    pub fn tab_to(&self, text: &str) {
        let is_there = |_: &usize| {
            self.press(TAB);
            self.evaluate("document.activeElement.innerText")
                .as_str()
                .is_some_and(|own| own.starts_with(text))
        };
        assert!((0..40).any(|count| is_there(&count)), "the keyboard does not reach {text:?}");
        assert_eq!(self.evaluate("getComputedStyle(document.activeElement).outlineStyle"), "solid");
    }

    /// Presses Enter, and waits for the page that it leads to.
    pub fn enter(&self) {
        self.evaluate("window.isOld = true");
        self.press(ENTER);
        let check =
            json!({ "script": "return !window.isOld && document.readyState == 'complete'", "args": [] });
        let path = format!("{}/execute/sync", self.session);
        eventually(|| (self.client.post(&path, check.clone()).text == r#"{"value":true}"#).then_some(()));
    }

    /// On the page that asks for a token.
    pub fn sign_in(&self, token: &str) {
        eventually(|| (self.evaluate("document.activeElement.id") == "token").then_some(()));
        self.enter_text(token);
        self.enter();
    }

    /// What the pages have logged since the last call, such as each thing that their policy blocked.
    pub fn complaints(&self) -> Value {
        self.ask("se/log", json!({"type": "browser"}))
    }

    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.ask("goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    /// The page must fit a wide window and a narrow one. With `CONSOLE_PICTURES`, it is saved in that folder as each
    /// shows it.
    #[track_caller]
    pub fn look(&self, name: &str) {
        for (width, scheme) in [(PHONE, "dark"), (DESKTOP, "light")] {
            self.resize(width);
            let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
            self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
            let size = self
                .evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]");
            assert!(size[0].as_u64().unwrap() <= width, "{name} is {size} in a window of {width}");
            let Ok(folder) = std::env::var("CONSOLE_PICTURES") else { continue };
            let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
            let shot =
                self.devtools("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}));
            let picture = data_encoding::BASE64.decode(shot["data"].as_str().unwrap().as_bytes()).unwrap();
            std::fs::write(format!("{folder}/{name}-{width}-{scheme}.png"), picture).unwrap();
        }
        let fields = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]";
        assert_eq!(self.evaluate(&format!("{fields}.filter(field => !field.labels.length).length")), 0);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.client.send("DELETE", &self.session, None, "");
        _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        _ = self.driver.wait();
    }
}
