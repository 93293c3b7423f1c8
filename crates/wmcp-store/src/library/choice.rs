//! Which library is used. One in the working folder runs code in the user's pages, so it must be named or trusted.

use std::path::{Path, PathBuf};

use super::{Library, digest};
use crate::error::InFile;
use crate::{StoreError, places};

/// Where a project keeps its library, for wmcp and for agent-webmcp.
const IN_PROJECT: [&str; 2] = [".wmcp/tools", ".agent-webmcp/registry"];

pub struct Choice {
    pub library: Library,
    /// The project's library, if there is one that is not trusted.
    pub untrusted: Option<PathBuf>,
}

/// The library of the nearest folder that has one.
fn in_project(start: &Path) -> Option<PathBuf> {
    let candidates = start.ancestors().flat_map(|folder| IN_PROJECT.map(|library| folder.join(library)));
    candidates.into_iter().find(|library| library.parent().is_some_and(Path::is_dir))
}

/// The file whose presence says that a library is trusted. A link counts as the place that it is in.
fn trust_file(library: &Path) -> Result<PathBuf, StoreError> {
    Ok(places::home()?.join("trusted").join(digest(&library.to_string_lossy())))
}

impl Choice {
    pub fn make(named: Option<&Path>) -> Result<Self, StoreError> {
        if let Some(root) = named {
            return Ok(Self {
                library: Library::at(std::path::absolute(root).in_file(root)?),
                untrusted: None,
            });
        }
        let own = [places::home().map(|home| home.join("tools"))]
            .into_iter()
            .chain(places::agent_webmcp_library().ok().map(Ok));
        let mut roots: Vec<PathBuf> = own.collect::<Result<_, _>>()?;
        let project = std::env::current_dir()
            .ok()
            .and_then(|folder| in_project(&folder))
            .filter(|library| !roots.contains(library));
        let mut untrusted = project;
        roots.splice(..0, untrusted.take_if(|library| trust_file(library).is_ok_and(|file| file.exists())));
        Ok(Self { library: Library { roots }, untrusted })
    }
}

/// Trusts the library of the project that `folder` is in, or takes that back. One that has none gets one. Returns its path.
pub fn trust(folder: &Path, trusted: bool) -> Result<PathBuf, StoreError> {
    let folder = wmcp_os::paths::real(folder).in_file(folder)?;
    let library = in_project(&folder).unwrap_or(folder.join(IN_PROJECT[0]));
    let file = trust_file(&library)?;
    if trusted {
        std::fs::create_dir_all(&library).in_file(&library)?;
        wmcp_os::disk::replace(&file, format!("{}\n", library.display()).as_bytes()).in_file(&file)?;
    } else if file.exists() {
        std::fs::remove_file(&file).in_file(&file)?;
    }
    Ok(library)
}
