//! The command line of each agent program. Each is allowed the relay's tools, and has its others taken away.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use wmcp_os::desktop::DISPLAY_VARIABLES;

use super::{HarnessError, Prepared, SERVER, read_json, write_json};
use crate::agent::DEVTOOLS_HEADER;

const CODEX_FEATURES: &str = "shell_tool unified_exec apps browser_use computer_use multi_agent goals view_image sleep_tool image_generation tool_suggest";
const CODEX_SETTINGS: &str = "web_search=\"disabled\" approval_policy=\"never\" agents.enabled=false project_doc_max_bytes=0 \
    skills.include_instructions=false tools.experimental_request_user_input.enabled=false";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Codex,
    Claude,
    Gemini,
}

impl Agent {
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "codex" | "openai" => Some(Self::Codex),
            "claude" | "claude-code" | "claudecode" => Some(Self::Claude),
            "gemini" | "gemini-cli" | "geminicli" => Some(Self::Gemini),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Gemini => "gemini",
        }
    }

    fn package(self) -> &'static str {
        match self {
            Self::Codex => "@openai/codex@latest",
            Self::Claude => "@anthropic-ai/claude-code@latest",
            Self::Gemini => "@google/gemini-cli@latest",
        }
    }
}

pub struct Runner {
    pub agent: Agent,
    pub command: Option<String>,
    pub package: Option<String>,
    pub model: Option<String>,
    pub timeout: Duration,
    pub dry_run: bool,
}

pub(super) struct Invocation {
    pub command: String,
    pub args: Vec<String>,
    pub prompt_on_stdin: bool,
    pub variable: Option<(&'static str, &'static str)>,
}

impl Runner {
    /// Writes what the agent reads from the case's folder, too.
    pub(super) fn invocation(&self, case: &Prepared, prompt: &str) -> Result<Invocation, HarnessError> {
        let default = if self.agent == Agent::Claude && self.package.is_none() { "claude" } else { "npx" };
        let mut command = self.command.clone().unwrap_or(default.into());
        // The agent starts in the case's folder.
        if command.contains(std::path::is_separator) {
            command = std::path::absolute(&command).map_or(command, |path| path.display().to_string());
        }
        let is_npx = Path::new(&command).file_stem().is_some_and(|name| name == "npx");
        let launcher = ["-y", self.package.as_deref().unwrap_or(self.agent.package())]
            .into_iter()
            .filter(|_| is_npx)
            .map(str::to_owned);
        let model = self.model.iter().flat_map(|model| ["--model".into(), model.clone()]);
        let mut config: Value = read_json(&case.mcp_config_file)?;
        let prompt_on_stdin = self.agent == Agent::Codex || !wmcp_os::process::PASSES_LINE_BREAKS;
        let (own, last) = match self.agent {
            Agent::Codex => (codex(case, &config["mcpServers"][SERVER]), vec!["-"]),
            Agent::Claude if prompt_on_stdin => (claude(case), vec!["--print"]),
            Agent::Claude => (claude(case), vec!["--print", prompt]),
            Agent::Gemini => {
                config["mcpServers"][SERVER]["trust"] = true.into();
                config["tools"] = json!({"core": [format!("mcp_{SERVER}_*")]});
                write_json(&case.case_dir.join(".gemini/settings.json"), &config)?;
                (
                    words(&format!("--skip-trust --allowed-mcp-server-names {SERVER} --output-format json")),
                    if prompt_on_stdin { Vec::new() } else { vec!["--prompt", prompt] },
                )
            }
        };
        let args = launcher.chain(own).chain(model).chain(last.into_iter().map(str::to_owned)).collect();
        // Without it, Gemini CLI ignores the settings in the case's folder.
        let variable = (self.agent == Agent::Gemini).then_some(("GEMINI_CLI_TRUST_WORKSPACE", "true"));
        Ok(Invocation { command, args, variable, prompt_on_stdin })
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(str::to_owned).collect()
}

/// JSON's strings and lists of strings are TOML too.
fn codex(case: &Prepared, server: &Value) -> Vec<String> {
    let mut args = vec!["exec".into(), "-C".into(), case.case_dir.display().to_string()];
    args.extend(words("--skip-git-repo-check --sandbox read-only --ignore-user-config --ephemeral"));
    args.extend(words(CODEX_FEATURES).into_iter().flat_map(|feature| ["--disable".into(), feature]));
    let settings = [
        ("command", server["command"].clone()),
        ("args", server["args"].clone()),
        // Codex gives a server next to none of its own variables.
        ("env_vars", DISPLAY_VARIABLES.into_iter().chain([DEVTOOLS_HEADER, "WMCP_HOME"]).collect()),
        ("default_tools_approval_mode", "approve".into()),
        ("startup_timeout_sec", 120.into()),
        ("required", true.into()),
    ];
    args.extend(
        settings
            .into_iter()
            .flat_map(|(name, value)| ["-c".into(), format!("mcp_servers.{SERVER}.{name}={value}")]),
    );
    args.extend(words(CODEX_SETTINGS).into_iter().flat_map(|setting| ["-c".into(), setting]));
    args
}

fn claude(case: &Prepared) -> Vec<String> {
    let mut args = vec![
        "--mcp-config".into(),
        case.mcp_config_file.display().to_string(),
        "--tools".into(),
        String::new(),
    ];
    // No instructions or hooks of the user's.
    args.extend(["--setting-sources".into(), String::new(), "--no-session-persistence".into()]);
    args.extend(words(&format!(
        "--strict-mcp-config --allowedTools mcp__{SERVER}__* --permission-mode dontAsk --output-format json"
    )));
    args
}
