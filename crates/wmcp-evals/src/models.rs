//! Models by name, from the environment and `.env`.

use std::path::Path;

use wmcp_project::{ProjectError, files};

use crate::model::{Endpoint, Model, ModelError, Provider, Tuning, Variables};

pub struct Models {
    pub variables: Variables,
    /// Whose a name without a provider is.
    pub unprefixed: Provider,
    pub tuning: Tuning,
}

impl Models {
    /// The default one, if there is no name.
    pub fn open(&self, name: Option<&str>) -> Result<Model, ModelError> {
        let name = name.map_or_else(|| self.variables.default_model(), |name| Ok(name.into()))?;
        Model::new(Endpoint::find(&name, self.unprefixed, &self.variables)?, self.tuning.clone())
    }
}

/// `.env` is read and never exported, so a browser or an agent does not inherit its keys.
/// `on_bad_line` is not told which line, since that may hold a key.
pub fn variables(on_bad_line: impl Fn()) -> Result<Variables, ProjectError> {
    let path = Path::new(".env");
    let text = if path.is_file() { files::read_text(path)? } else { String::new() };
    let mut variables = Variables::default();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        match entry {
            Ok((name, value)) => {
                variables.0.insert(name, value);
            }
            Err(_) => on_bad_line(),
        }
    }
    variables.0.extend(
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
    );
    Ok(variables)
}
