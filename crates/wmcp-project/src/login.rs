//! What makes a page logged in: headers, and saved cookies and storage.

use std::path::Path;

use wmcp_browser::StorageState;

use crate::error::ProjectError;
use crate::files;

pub fn read_storage_state(path: &Path) -> Result<StorageState, ProjectError> {
    let form =
        r#"It should be like {"cookies": […], "origins": […]}, as Playwright's storageState() saves it"#;
    let state = files::read_json(path)?;
    if state.get("cookies").or(state.get("origins")).is_none() {
        return Err(ProjectError::malformed(
            files::name_of(path),
            "it has neither cookies nor origins",
            form,
        ));
    }
    serde_json::from_value(state).map_err(|error| ProjectError::malformed(files::name_of(path), error, form))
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
