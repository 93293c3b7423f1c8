//! A scripted model behind an OpenAI-compatible server, and a project folder to run evals in.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{Run, command, run};

pub const KEY: &str = "sk-test-0123456789abcdef";
pub const CHAT: &str = "/v1/chat/completions";

pub fn calls(name: &str, arguments: Value) -> Value {
    let written = wmcp_types::json::plain(&arguments);
    json!({"role": "assistant", "content": null, "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": name, "arguments": written}}]})
}

pub fn says(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn completion(message: Value) -> Value {
    let reason = if message["tool_calls"].is_array() { "tool_calls" } else { "stop" };
    json!({"id": "c", "object": "chat.completion", "model": "m", "choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}})
}

/// What the model was asked.
pub struct Asked(pub Value);

impl Asked {
    pub fn texts(&self, role: &str) -> Vec<&str> {
        self.0["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == role)
            .map(|message| message["content"].as_str().unwrap())
            .collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.0["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    /// The next of `answers`, and then a last word.
    pub fn in_turn(&self, answers: &[Value]) -> Value {
        answers.get(self.texts("tool").len()).cloned().unwrap_or(says("Done."))
    }
}

pub fn model(script: impl Fn(&Asked) -> Value + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        (request.path == CHAT).then(|| {
            Json(completion(script(&Asked(serde_json::from_str(&request.body).unwrap())))).into_response()
        })
    })
}

pub fn asked(server: &Server) -> Vec<Asked> {
    server.received(CHAT).iter().map(|request| Asked(serde_json::from_str(&request.body).unwrap())).collect()
}

pub struct Project(pub tempfile::TempDir);

impl Project {
    pub fn with(files: &[(&str, Value)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, json)| project.write(name, &wmcp_types::json::plain(json)));
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// No setting of a model is inherited, so no test can reach a real one.
    pub fn command(&self, words: &[&str]) -> std::process::Command {
        let mut wmcp = command(words);
        let prefixes = ["OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "OLLAMA", "EVAL_", "WMCP_MODEL"];
        for (name, _) in
            std::env::vars().filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        {
            wmcp.env_remove(name);
        }
        wmcp.current_dir(self.0.path());
        wmcp
    }

    pub fn run(&self, line: &str, variables: &[(&str, &str)]) -> Run {
        let mut wmcp = self.command(&line.split(' ').collect::<Vec<_>>());
        wmcp.envs(variables.iter().copied());
        run(wmcp, "")
    }

    pub fn ask(&self, server: &Server, line: &str) -> Run {
        self.run(line, &[("OPENAI_BASE_URL", &server.url("/v1")), ("OPENAI_API_KEY", KEY)])
    }
}

pub fn example(name: &str) -> Value {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name);
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn case(request: &str, expected: Value) -> Value {
    json!({"messages": [{"role": "user", "type": "message", "content": request}], "expectedCall": expected})
}
