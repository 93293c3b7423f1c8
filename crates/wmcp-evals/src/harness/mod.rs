//! `wmcp eval harness`: agent cases for Codex, Claude Code, Gemini CLI or any other agent program.

mod agents;
mod prepare;
mod runner;
mod score;
mod transcript;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::agents::{Agent, Runner};
pub use self::prepare::{Preparation, point_to, pointed_at, prepare};
pub(crate) use self::runner::summary as run_summary;
pub use self::runner::{run, run_until};
pub(crate) use self::score::summary as score_summary;
pub use self::score::{Scoring, Source, score};
use crate::agent::Case;

pub const RUN_FILE: &str = "harness-run.json";
const SERVER: &str = "webmcp-relay";
/// What the relay saw, with arguments and results.
const CALL_LOG: &str = "relay-calls.jsonl";
/// How the agent's program ended.
const ENDING: &str = "runner-result.json";

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct HarnessError {
    path: PathBuf,
    problem: String,
}

fn at<E: ToString>(path: &Path) -> impl Fn(E) -> HarnessError {
    move |error| HarnessError { path: path.into(), problem: error.to_string() }
}

fn write(path: &Path, text: &str) -> Result<(), HarnessError> {
    wmcp_os::disk::replace(path, text.as_bytes()).map_err(at(path))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), HarnessError> {
    write(path, &(serde_json::to_string_pretty(value).map_err(at(path))? + "\n"))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, HarnessError> {
    let text = wmcp_project::files::read_within_limit(path).map_err(at(path))?;
    serde_json::from_value(wmcp_types::json::parse(&text).map_err(at(path))?).map_err(at(path))
}

/// `harness-run.json`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    #[serde(rename = "type")]
    kind: String,
    version: u32,
    harness: String,
    created_at: String,
    out_dir: PathBuf,
    case_count: usize,
    cases: Vec<Prepared>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Prepared {
    #[serde(flatten)]
    case: Case,
    case_dir: PathBuf,
    case_json_file: PathBuf,
    prompt_file: PathBuf,
    mcp_config_file: PathBuf,
    transcript_file: PathBuf,
    registry_db: PathBuf,
    telemetry_db: PathBuf,
    log_file: PathBuf,
}

impl Manifest {
    /// From the file, or from its folder. A run that was moved is read where it is now.
    pub fn read(path: &Path) -> Result<Self, HarnessError> {
        let file = std::path::absolute(if path.is_dir() { path.join(RUN_FILE) } else { path.into() })
            .map_err(at(path))?;
        let mut manifest: Self = read_json(&file)?;
        if manifest.version > 1 {
            return Err(at(&file)("it is from a newer wmcp. Upgrade to score it"));
        }
        let here = file.parent().unwrap_or(path);
        for prepared in &mut manifest.cases {
            for path in [&mut prepared.case_dir, &mut prepared.transcript_file, &mut prepared.telemetry_db] {
                *path = path.strip_prefix(&manifest.out_dir).map_or(path.clone(), |inner| here.join(inner));
            }
        }
        Ok(Self { out_dir: here.into(), ..manifest })
    }

    pub fn file(&self) -> PathBuf {
        self.out_dir.join(RUN_FILE)
    }
}
