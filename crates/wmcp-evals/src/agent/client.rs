//! An MCP client of a relay that runs as a child process.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rmcp::model::CallToolRequestParams;
use rmcp::service::{NotificationContext, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};
use wmcp_relay::{CallLog, LoggedCall};
use wmcp_types::Tool;
use wmcp_types::json::plain;

/// The codes of a relay's errors that say that its browser is at fault, not the agent.
const BROKEN_BROWSER: &str = "no-browser browser-unusable browser-lost";

/// The variable through which a relay gets the header for `--devtools-url`.
pub const DEVTOOLS_HEADER: &str = "WMCP_DEVTOOLS_HEADER";

/// A program and its arguments.
#[derive(Debug, Clone)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the relay failed: {0}")]
pub(super) struct RelayLost(String);

fn lost(error: impl ToString) -> RelayLost {
    RelayLost(error.to_string())
}

struct Listener(Arc<AtomicUsize>);

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _context: NotificationContext<RoleClient>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

pub(super) struct Client {
    child: Child,
    service: RunningService<RoleClient, Listener>,
    list_changes: Arc<AtomicUsize>,
    call_log: NamedTempFile,
}

impl Client {
    pub async fn start(relay: &Launch) -> Result<Self, RelayLost> {
        let call_log = NamedTempFile::new().map_err(lost)?;
        let mut child = Command::new(&relay.program)
            .args(&relay.args)
            .arg("--call-log")
            .arg(call_log.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(lost)?;
        let pipes = child.stdout.take().zip(child.stdin.take()).ok_or_else(|| lost("it has no pipes"))?;
        let list_changes = Arc::default();
        let service = Listener(Arc::clone(&list_changes)).serve(pipes).await.map_err(lost)?;
        Ok(Self { child, service, list_changes, call_log })
    }

    /// How many `list_changed` notifications have come since the last time that this was asked.
    pub fn take_list_changes(&self) -> usize {
        self.list_changes.swap(0, Ordering::Relaxed)
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, RelayLost> {
        let listed = self.service.list_all_tools().await.map_err(lost)?;
        let tool = |listed: rmcp::model::Tool| Tool {
            name: listed.name.to_string(),
            description: listed.description.unwrap_or_default().into(),
            input_schema: Some(json!(*listed.input_schema)),
            ..Tool::default()
        };
        Ok(listed.into_iter().map(tool).collect())
    }

    pub async fn call(&self, name: &str, arguments: &Value) -> Result<LoggedCall, RelayLost> {
        let call = LoggedCall {
            name: name.into(),
            arguments: arguments.clone(),
            is_error: true,
            ..LoggedCall::default()
        };
        if !arguments.is_object() && !arguments.is_null() {
            return Ok(LoggedCall { result_text: "the arguments are no JSON object".into(), ..call });
        }
        let request = CallToolRequestParams::new(name.to_owned())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result = match self.service.call_tool(request).await {
            Ok(result) => json!(result),
            Err(ServiceError::McpError(error)) => {
                return Ok(LoggedCall { result_text: error.message.into(), ..call });
            }
            Err(error) => return Err(lost(error)),
        };
        let data = &result["structuredContent"];
        if data["code"].as_str().is_some_and(|code| wmcp_types::text::listed(BROKEN_BROWSER, code)) {
            return Err(lost(plain(&data["error"])));
        }
        let texts: Vec<&str> = result["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|block| block["text"].as_str())
            .collect();
        Ok(LoggedCall {
            original_tool_name: data["tool"].as_str().map(str::to_owned),
            is_error: result["isError"] == true,
            result_text: texts.join("\n"),
            ..call
        })
    }

    /// The calls that the agent's scripts have made. Only the relay sees their results.
    pub fn calls_of_scripts(&self) -> Result<Vec<LoggedCall>, RelayLost> {
        let mut calls = CallLog::read(self.call_log.path()).map_err(lost)?;
        calls.retain(|call| call.is_scripted() && call.original_tool_name.is_some());
        Ok(calls)
    }

    /// The relay ends when its input does.
    pub async fn close(mut self) {
        let _ = self.service.cancel().await;
        let _ = tokio::time::timeout(Duration::from_secs(10), self.child.wait()).await;
    }
}
