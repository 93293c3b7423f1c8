//! Where data is kept.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use wmcp_os::desktop::application_support;

use crate::StoreError;

pub const REGISTRY: &str = "registry.sqlite";
pub const TELEMETRY: &str = "telemetry.sqlite";

/// `WMCP_HOME`, or `wmcp` in the platform's data folder.
pub fn home() -> Result<PathBuf, StoreError> {
    match std::env::var_os("WMCP_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Ok(home.into()),
        None => Ok(etcetera::choose_base_strategy().map_err(|_| StoreError::NoHome)?.data_dir().join("wmcp")),
    }
}

/// Where agent-webmcp keeps a user's tools. It heeds no XDG variable.
pub fn agent_webmcp_library() -> Result<PathBuf, StoreError> {
    let home = etcetera::home_dir().map_err(|_| StoreError::NoHome)?;
    Ok(application_support().unwrap_or(home.join(".local/share")).join("agent-webmcp/registry"))
}

/// Where webmcp-relay keeps its files.
pub fn webmcp_relay_home() -> Result<PathBuf, StoreError> {
    let folders = etcetera::base_strategy::Xdg::new().map_err(|_| StoreError::NoHome)?;
    Ok(application_support().unwrap_or(folders.data_dir()).join("webmcp-relay"))
}
