//! A model's answers on disk: one file for each run of a case.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use wmcp_verify::Secrets;

use super::copies::Copied;
use super::{Answer, ModelError, Offer, Role};

const VERSION: u32 = 1;
const KIND: &str = "recording";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recording {
    #[serde(rename = "type")]
    kind: String,
    version: u32,
    /// The case's name, with a number where several share it.
    pub case: String,
    pub model: String,
    /// From 1.
    pub run: usize,
    /// A digest of what the case asks.
    pub(super) request: String,
    pub(super) exchanges: Vec<Exchange>,
    #[serde(skip)]
    pub(super) file: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Exchange {
    pub role: Role,
    /// A digest of each tool that was offered, by name.
    pub tools: BTreeMap<String, String>,
    /// A digest of what a judge was shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<String>,
    pub answer: Answer,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Copied>,
}

pub(crate) fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))[..16].into()
}

pub(super) fn tool_digests(offer: &Offer) -> BTreeMap<String, String> {
    let tools = offer.tools.iter();
    tools
        .map(|offered| {
            (
                offered.alias.clone(),
                digest(&json!([offered.tool.description, offered.tool.input_schema]).to_string()),
            )
        })
        .collect()
}

impl Recording {
    /// `request` is all that the case says to a model.
    pub fn new(case: &str, model: &str, run: usize, request: &str) -> Self {
        Self {
            kind: KIND.into(),
            version: VERSION,
            case: case.into(),
            model: model.into(),
            run,
            request: digest(request),
            exchanges: Vec::new(),
            file: String::new(),
        }
    }

    fn file_name(&self) -> String {
        let words =
            wmcp_schema::regex!("[^a-z0-9]+").replace_all(&self.case.to_lowercase(), "-").into_owned();
        let id = digest(&json!([self.case, self.model]).to_string());
        format!("{}-{}-{}.json", words[..words.len().min(60)].trim_matches('-'), &id[..8], self.run)
            .trim_start_matches('-')
            .into()
    }

    pub fn save(&self, folder: &Path, secrets: &Secrets) -> Result<(), ModelError> {
        let (path, mut json) = (folder.join(self.file_name()), json!(self));
        for exchange in json["exchanges"].as_array_mut().into_iter().flatten() {
            secrets.redact_json(&mut exchange["answer"]);
            if let Some(copies) = exchange.get_mut("copies") {
                secrets.redact_json(copies);
            }
        }
        let written = wmcp_os::disk::replace(&path, format!("{json:#}\n").as_bytes());
        written.map_err(|error| problem(&path, format!("cannot be written: {error}")))
    }
}

fn problem(path: &Path, problem: impl Into<String>) -> ModelError {
    ModelError::Recording { file: path.display().to_string(), problem: problem.into() }
}

/// The recordings of a folder.
pub struct Shelf(Vec<Recording>);

impl Shelf {
    pub fn open(folder: &Path) -> Result<Self, ModelError> {
        let entries =
            std::fs::read_dir(folder).map_err(|error| problem(folder, format!("cannot be read: {error}")))?;
        let mut paths: Vec<PathBuf> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .collect();
        paths.sort();
        let mut recordings = Vec::new();
        for path in paths {
            let damaged = |error: &dyn std::fmt::Display| problem(&path, format!("cannot be read: {error}"));
            let text = wmcp_project::files::read_within_limit(&path).map_err(|error| damaged(&error))?;
            let json = wmcp_types::json::parse(&text).map_err(|error| damaged(&error))?;
            if json["type"] != KIND {
                continue;
            }
            if json["version"].as_u64() > Some(VERSION.into()) {
                return Err(problem(&path, "is from a newer wmcp. Upgrade, or record it again"));
            }
            let recording = serde_json::from_value(json).map_err(|error| damaged(&error))?;
            recordings.push(Recording { file: path.display().to_string(), ..recording });
        }
        if recordings.is_empty() {
            Err(problem(folder, "is empty. Make it with --record"))
        } else {
            Ok(Self(recordings))
        }
    }

    /// Sorted.
    pub fn models(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|recording| recording.model.clone())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// How many runs of a case it has for a model.
    pub fn runs(&self, case: &str, model: &str) -> usize {
        self.0.iter().filter(|recording| recording.case == case && recording.model == model).count()
    }

    /// The recording of the run that `blank` was made for.
    pub fn find(&self, blank: &Recording) -> Result<Recording, ModelError> {
        let found = self
            .0
            .iter()
            .find(|one| (&one.case, &one.model, one.run) == (&blank.case, &blank.model, blank.run));
        match found {
            None => Err(ModelError::Recording {
                file: format!("of run {} by {}", blank.run, blank.model),
                problem: "is missing. Make it with --record".into(),
            }),
            Some(found) if found.request != blank.request => Err(problem(
                Path::new(&found.file),
                "answers other messages than the case now has. Record it again",
            )),
            Some(found) => Ok(found.clone()),
        }
    }

    /// Removes the runs after `last` that an earlier recording of the same case left, so that old and new do not mix.
    pub fn remove_after(folder: &Path, last: &Recording) {
        let later = (last.run + 1..).map(|run| folder.join(Recording { run, ..last.clone() }.file_name()));
        later.take_while(|path| std::fs::remove_file(path).is_ok()).for_each(drop);
    }
}
