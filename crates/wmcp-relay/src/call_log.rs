//! Every call of an agent with its arguments and its result, as JSON lines. Unlike telemetry, it is kept only when asked for.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::log::open_to_append;
use crate::{Answer, RelayError};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LoggedCall {
    pub time: String,
    /// The MCP tool.
    pub name: String,
    pub arguments: Value,
    /// The page's tool, if the call reached one.
    pub original_tool_name: Option<String>,
    pub is_error: bool,
    pub result_text: String,
    /// The relay made it as it started.
    pub is_setup: bool,
}

impl LoggedCall {
    /// Whether it is a script, or a call that a script made. Only the second has an `original_tool_name`.
    pub fn is_scripted(&self) -> bool {
        self.name == crate::request::RUN_SCRIPT
    }

    pub(crate) fn of(name: &str, arguments: Value, result: Result<&Answer, &RelayError>) -> Self {
        let answer = result.ok();
        Self {
            time: wmcp_store::now(),
            name: name.into(),
            arguments,
            original_tool_name: answer
                .and_then(|answer| Some(answer.data.as_ref()?.get("tool")?.as_str()?.into())),
            is_error: answer.is_none_or(|answer| answer.failure.is_some()),
            result_text: result.map_or_else(ToString::to_string, |answer| answer.text.clone()),
            is_setup: false,
        }
    }
}

pub struct CallLog(File);

impl CallLog {
    /// The file is added to.
    pub fn open(path: &Path) -> io::Result<Self> {
        open_to_append(path).map(Self)
    }

    pub(crate) fn add(&self, call: &LoggedCall) -> io::Result<()> {
        (&self.0).write_all(format!("{}\n", serde_json::to_string(call)?).as_bytes())
    }

    pub fn read(path: &Path) -> io::Result<Vec<LoggedCall>> {
        let text = wmcp_types::text::decode(&std::fs::read(path)?);
        text.lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| Ok(serde_json::from_str(line)?))
            .collect()
    }
}
