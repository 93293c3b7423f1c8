//! The text of the scripts that a frame runs, those of `eval` included.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Page;
use crate::BrowserError;
use crate::cdp::text;
use crate::route::OWN_SCRIPT;
use crate::state::LiveTool;

/// In characters, of all that is read at once.
const MAX_CODE: u64 = 48 << 20;

#[derive(Debug, Clone, Default)]
pub struct Script {
    pub url: String,
    pub text: String,
    /// The line and the column at which it begins in the document at `url`, from 0.
    pub start: (u32, u32),
    /// As it names its source map.
    pub map: Option<String>,
}

impl Page {
    /// The scripts in the frame of `tool` whose URL is `wanted`, the shortest first.
    pub async fn scripts(
        &self,
        tool: &LiveTool,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Script>, BrowserError> {
        let (session, _) = self.world_of(&tool.frame_id)?;
        // The debugger announces every script before it answers, and must not stop at a `debugger` statement.
        let enabled = session.send("Debugger.enable", json!({}));
        session.post("Debugger.setSkipAllPauses", json!({"skip": true}));
        let enabled = enabled.await;
        let mut announced = std::mem::take(&mut self.state().scripts);
        announced.retain(|script| {
            let url = text(script, "url");
            script["executionContextAuxData"]["frameId"] == tool.frame_id
                && script["scriptLanguage"] != "WebAssembly"
                && !url.is_empty()
                && !url.starts_with(OWN_SCRIPT)
                && wanted(url)
        });
        announced.sort_by_key(|script| script["length"].as_u64());
        let mut total = 0;
        announced.retain(|script| {
            total += script["length"].as_u64().unwrap_or(0);
            total <= MAX_CODE
        });
        let ask = |script: &Value| {
            session.send("Debugger.getScriptSource", json!({"scriptId": script["scriptId"]}))
        };
        let texts = join_all(announced.iter().map(ask)).await;
        let _ = session.send("Debugger.disable", json!({})).await;
        self.state().scripts.clear();
        enabled?;
        let scripts = announced.iter().zip(texts);
        Ok(scripts.filter_map(|(script, answer)| Some(Script::read(script, &answer.ok()?))).collect())
    }
}

impl Script {
    fn read(announced: &Value, source: &Value) -> Self {
        let number =
            |field: &str| announced[field].as_u64().and_then(|number| number.try_into().ok()).unwrap_or(0);
        let is_own_file = announced["hasSourceURL"] == true;
        Self {
            url: text(announced, "url").into(),
            text: text(source, "scriptSource").into(),
            start: if is_own_file { (0, 0) } else { (number("startLine"), number("startColumn")) },
            map: Some(text(announced, "sourceMapURL")).filter(|map| !map.is_empty()).map(Into::into),
        }
    }
}
