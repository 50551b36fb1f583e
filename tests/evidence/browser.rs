//! Headless Chromium, driven through the DevTools protocol over a pair of pipes.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::TempDir;

/// A browser with one page open.
pub struct Page {
    browser: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Page {
    pub fn open(file: &Path) -> Page {
        let profile = TempDir::new().unwrap();
        // Its sandbox is not to be had in a container. It resolves no name, so that it calls nobody on its own.
        let script = "exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
            --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --window-size=1200,900 \
            --remote-debugging-pipe --user-data-dir=\"$0\" 3<&0 4>&1 >/dev/null 2>&1";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut browser = shell.spawn().unwrap();
        let answers = BufReader::new(browser.stdout.take().unwrap());
        let mut page = Page { browser, answers, session: None, calls: 0, events: Vec::new(), _profile: profile };
        let target = page.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attach = json!({ "targetId": target, "flatten": true });
        page.session = Some(page.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        page.go_to(file);
        page
    }

    pub fn go_to(&mut self, file: &Path) {
        self.events.clear();
        self.call("Page.navigate", json!({ "url": format!("file://{}", file.display()) }));
        while self.count("Page.loadEventFired") == 0 {
            let event = self.next();
            self.events.push(event);
        }
    }

    fn next(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "chromium ended, or is missing; scripts/test installs it");
        serde_json::from_slice(&bytes).unwrap()
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": parameters });
        self.session.iter().for_each(|session| call["sessionId"] = session.clone());
        // If it has ended, the next read says so.
        let _ = self.browser.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let mut message = self.next();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that matches and can be seen, with its white space collapsed.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let seen =
            format!("[...document.querySelectorAll({})].filter(node => node.checkVisibility())", json!(selector));
        serde_json::from_value(self.eval(&format!(r"{seen}.map(node => node.innerText.replace(/\s+/g, ' ').trim())")))
            .unwrap()
    }

    pub fn press(&mut self, key: &str) {
        let code = match key {
            "Tab" => 9,
            "Enter" => 13,
            _ => 0,
        };
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({ "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Presses Tab until such an element has the focus.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str) {
        let is_there = format!("document.activeElement.matches({})", json!(selector));
        let reached = (0..100).any(|_| {
            self.press("Tab");
            self.eval(&is_there) == true
        });
        assert!(reached, "Tab never reaches {selector}");
    }

    fn count(&self, method: &str) -> usize {
        self.events.iter().filter(|event| event["method"] == method).count()
    }

    /// Checks that the page loaded nothing but itself, and that nothing was thrown, refused or logged.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.eval("0");
        let urls = self.events.iter().filter(|event| event["method"] == "Network.requestWillBeSent");
        let loaded = urls.filter(|event| event["params"]["request"]["url"] != "data:,").count();
        let complaints = self.count("Runtime.exceptionThrown") + self.count("Log.entryAdded");
        assert_eq!((loaded, complaints), (1, 0), "{:#?}", self.events);
    }
}

impl Drop for Page {
    /// It quits when its pipe is closed, which `wait` does first.
    fn drop(&mut self) {
        let _ = self.browser.wait();
    }
}
