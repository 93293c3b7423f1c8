//! A browser with a debugging port that the test started, as a user might have.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::os;
use crate::support::eventually;

pub struct Listening {
    child: Child,
    pub port: u16,
    _profile: tempfile::TempDir,
}

impl Listening {
    pub fn start(program: &Path, flags: &[&str]) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new(program);
        command.args([
            "--headless",
            "--remote-debugging-port=0",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--password-store=basic",
            "--use-mock-keychain",
        ]);
        command
            .arg("--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1")
            .arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(wmcp_os::process::is_root().then_some("--no-sandbox")).args(flags).arg("about:blank");
        let child = os::spawn_tree(command.stdout(Stdio::null()).stderr(Stdio::null()));
        let port = || {
            std::fs::read_to_string(profile.path().join("DevToolsActivePort"))
                .ok()
                .and_then(|text| text.split_once('\n')?.0.parse().ok())
        };
        eventually("the browser listens", || port().is_some());
        Self { child, port: port().unwrap(), _profile: profile }
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn tabs(&self) -> Vec<String> {
        let list = async {
            reqwest::Client::builder()
                .no_proxy()
                .build()?
                .get(format!("{}/json", self.address()))
                .send()
                .await?
                .json()
                .await
        };
        let targets: Vec<serde_json::Value> = tokio::runtime::Runtime::new().unwrap().block_on(list).unwrap();
        targets
            .iter()
            .filter(|target| target["type"] == "page")
            .map(|target| target["url"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Listening {
    /// Ends the whole group, since the program may be a launcher whose child is the browser.
    fn drop(&mut self) {
        os::kill_tree(&mut self.child);
    }
}
