//! Headers, and files of cookies and storage.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use wmcp_browser::StorageState;

use crate::error::ProjectError;
use crate::files;

/// Logins that wmcp saves go here, where Git is told to ignore them.
const PRIVATE_FOLDER: &str = ".wmcp-auth";

/// Playwright's format, and any headers that go with it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StateFile {
    #[serde(flatten)]
    pub state: StorageState,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// What other programs keep in it.
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

impl StateFile {
    pub fn new(state: StorageState, headers: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { state, headers: headers.into_iter().collect(), ..Self::default() }
    }

    pub fn default_path(user: &str) -> std::path::PathBuf {
        Path::new(PRIVATE_FOLDER).join(format!("{user}.json"))
    }

    pub fn read(path: &Path) -> Result<Self, ProjectError> {
        let form =
            r#"It should be like {"cookies": […], "origins": […]}, as Playwright's storageState() saves it"#;
        let malformed = |problem: String| ProjectError::malformed(files::name_of(path), problem, form);
        let file = files::read_json(path)?;
        if file.get("cookies").or(file.get("origins")).is_none() {
            return Err(malformed("it has neither cookies nor origins".into()));
        }
        serde_json::from_value(file).map_err(|error| malformed(error.to_string()))
    }

    pub fn write(&self, path: &Path) -> Result<(), ProjectError> {
        if let Some(folder) = path.parent().filter(|folder| folder.ends_with(PRIVATE_FOLDER)) {
            files::write(&folder.join(".gitignore"), "*\n")?;
        }
        files::write_private(path, &format!("{:#}\n", serde_json::json!(self)))
    }
}

/// An error does not repeat the header, which may hold a key.
pub fn parse_header(header: &str) -> Result<(String, String), ProjectError> {
    let is_name = |name: &str| {
        !name.is_empty()
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    let parts = header
        .split_once(':')
        .map(|(name, value)| (name.trim(), value.trim()))
        .filter(|(name, value)| is_name(name) && !value.contains(char::is_control));
    let (name, value) = parts.ok_or_else(|| {
        ProjectError::malformed(
            "--header",
            "it is not a name, a colon and a value",
            "Write it like --header 'Authorization: Bearer TOKEN'",
        )
    })?;
    Ok((name.into(), value.into()))
}
