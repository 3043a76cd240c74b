//! Drives Chromium through its DevTools protocol, over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::eventually;

/// Chromium wants its pipe on descriptors 3 and 4, and as root it starts only without its sandbox.
const START: &str = r#"[ "$(id -u)" = 0 ] && set -- --no-sandbox "$@"
exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --no-proxy-server \
    --disable-dev-shm-usage --hide-scrollbars";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Exceptions, and breaches of the content security policy.
    pub complaints: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let _profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", START, "sh"]).args(FLAGS.split_whitespace());
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        command.arg(format!("--user-data-dir={}", _profile.path().display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { process, replies, session: None, calls: 0, complaints: Vec::new(), _profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Log.enable", json!({}));
        browser.call("Runtime.enable", json!({}));
        browser
    }

    /// Gives null if the call fails, as it does while a page is being left.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("Chromium has ended; install `chromium`, or name it in CHROMIUM");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.complaints.push(message);
            }
        }
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    pub fn until(&mut self, condition: &str) {
        eventually(condition, || self.eval(condition) == true);
    }

    pub fn until_text(&mut self, text: &str) {
        self.until(&format!("document.body.innerText.includes({text:?})"));
    }

    fn leave(&mut self, by: impl FnOnce(&mut Self)) {
        self.eval("window.isLeft = true");
        by(self);
        self.until("!window.isLeft && document.readyState == 'complete'");
    }

    pub fn go(&mut self, url: &str) {
        self.leave(|browser| drop(browser.call("Page.navigate", json!({"url": url}))));
    }

    /// Presses Enter on the first link or button with this label, and waits for the next page.
    pub fn press(&mut self, label: &str) {
        let focus = format!(
            "[...document.querySelectorAll('a, button')].find(it => it.innerText == {label:?}).focus(); true"
        );
        assert_eq!(self.eval(&focus), true, "there is no `{label}`");
        let enter =
            json!({"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13});
        self.leave(|browser| drop(browser.call("Input.dispatchKeyEvent", enter)));
    }

    pub fn pose_as(&mut self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", features);
    }

    /// Saves the page as a PNG in base 64, if SCREENSHOTS names a directory.
    pub fn offer_screenshot(&mut self, name: &str) {
        if let Some(directory) = std::env::var_os("SCREENSHOTS") {
            let shot = self.call("Page.captureScreenshot", json!({"captureBeyondViewport": true}));
            let path = std::path::Path::new(&directory).join(format!("{name}.png.base64"));
            std::fs::write(path, shot["data"].as_str().unwrap()).unwrap();
        }
    }
}

impl Drop for Browser {
    /// Waiting closes the pipe, at which Chromium ends with all its processes.
    fn drop(&mut self) {
        let _nothing_to_do_about_it = self.process.wait();
    }
}
