//! `[login]` and `[users.NAME]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use wmcp_browser::StorageState;
use wmcp_types::json::plain;
use wmcp_verify::scenario::SignInSteps;
use wmcp_verify::trial::{Login, LoginSource};
use wmcp_verify::{read_variable, with_variables};

use super::{Credentials, StateFile, parse_header};
use crate::error::ProjectError;
use crate::files::toml_to_json;

/// The name of the user of `[login]`.
pub const DEFAULT_USER: &str = "default";
/// As a user's name, it signs nobody in.
pub const NOBODY: &str = "none";
const MAX_STEPS: usize = 100;
const MANUAL: &str = "docs/logins.md has examples";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UserTable {
    steps: Vec<toml::Table>,
    storage_state: Option<PathBuf>,
    headers: BTreeMap<String, String>,
}

/// With neither steps, a file nor headers, it is a visitor who has not signed in.
#[derive(Debug, Clone, Default)]
pub struct User {
    /// Such as `wmcp.toml, [users.ada]`.
    place: String,
    steps: Option<SignInSteps>,
    pub storage_state: Option<PathBuf>,
    /// Their values may name variables.
    headers: BTreeMap<String, String>,
}

impl UserTable {
    /// `table` is its heading in the file `config`.
    pub fn checked(self, config: &Path, table: &str) -> Result<User, ProjectError> {
        let place = format!("{}, [{table}]", config.display());
        let malformed = |problem: String| ProjectError::malformed(&place, problem, MANUAL);
        if !self.steps.is_empty() && self.storage_state.is_some() {
            return Err(malformed("it has both `steps` and `storage_state`; keep one".into()));
        }
        if self.steps.len() > MAX_STEPS {
            return Err(malformed(format!(
                "it has {} steps, and the limit is {MAX_STEPS}",
                self.steps.len()
            )));
        }
        // A set-up step says `tool` where a test says `call`.
        let as_in_test = |(key, value): (String, toml::Value)| {
            (if key == "tool" { "call".into() } else { key }, toml_to_json(value))
        };
        let steps: Vec<Value> =
            self.steps.into_iter().map(|step| step.into_iter().map(as_in_test).collect()).collect();
        let steps = (!steps.is_empty()).then(|| SignInSteps::read(&steps.into())).transpose();
        Ok(User {
            steps: steps.map_err(|error| malformed(error.problem))?,
            storage_state: self.storage_state.map(|path| config.parent().unwrap_or(Path::new("")).join(path)),
            headers: self.headers,
            place,
        })
    }
}

impl User {
    /// Whether a site would be told a secret only because it is the target.
    pub(crate) fn trusts_target(&self) -> bool {
        let has_headers = |path: &PathBuf| StateFile::read(path).is_ok_and(|file| !file.headers.is_empty());
        self.steps.as_ref().is_some_and(|steps| !steps.names_origin())
            || !self.headers.is_empty()
            || self.storage_state.as_ref().is_some_and(has_headers)
    }

    /// For pages at `url`. `given` are the headers of flags, which win over its own.
    pub(crate) fn credentials(
        &self,
        url: &str,
        given: Vec<(String, String)>,
    ) -> Result<Credentials, ProjectError> {
        let file =
            self.storage_state.as_deref().map(|path| self.read_file(path)).transpose()?.unwrap_or_default();
        let mut headers: Vec<(String, String)> =
            file.headers.into_iter().chain(self.filled_headers()?).collect();
        headers.retain(|(own, _)| !given.iter().any(|(name, _)| name.eq_ignore_ascii_case(own)));
        let credentials = Credentials::new(url, headers.into_iter().chain(given), file.state);
        let source = match (&self.steps, self.storage_state.clone()) {
            (Some(steps), _) => {
                for name in steps.variables() {
                    read_variable(name).filter(|value| !value.is_empty()).ok_or_else(|| self.unset(name))?;
                }
                let mut steps = steps.clone();
                steps.start = credentials.state.clone();
                LoginSource::Steps(Box::new(steps))
            }
            (None, Some(path)) => {
                LoginSource::Saved { on_rotation: Box::new(move |changed| keep_rotated(&path, changed)) }
            }
            (None, None) if !self.headers.is_empty() => LoginSource::Saved { on_rotation: Box::new(|_| {}) },
            (None, None) => return Ok(credentials),
        };
        Ok(Credentials { login: Some(Arc::new(Login::new(source))), ..credentials })
    }

    fn read_file(&self, path: &Path) -> Result<StateFile, ProjectError> {
        StateFile::read(path).map_err(|error| match error {
            ProjectError::Unreadable { name, source } => ProjectError::malformed(
                &self.place,
                format!("cannot read {name}: {source}"),
                "`wmcp login TARGET` saves it",
            ),
            other => other,
        })
    }

    fn filled_headers(&self) -> Result<Vec<(String, String)>, ProjectError> {
        let filled = |(name, value): (&String, &String)| {
            let value = with_variables(&value.as_str().into()).map_err(|variable| self.unset(&variable))?;
            let unusable = |_| {
                ProjectError::malformed(&self.place, format!("the header `{name}` cannot be sent"), MANUAL)
            };
            if plain(&value).contains("{{") {
                let problem = format!("the header `{name}` has a template that is not like {{{{env.NAME}}}}");
                return Err(ProjectError::malformed(&self.place, problem, MANUAL));
            }
            parse_header(&format!("{name}: {}", plain(&value))).map_err(unusable)
        };
        self.headers.iter().map(filled).collect()
    }

    fn unset(&self, variable: &str) -> ProjectError {
        let problem = format!("the login needs the variable {variable}, which is not set or is empty");
        ProjectError::malformed(&self.place, problem, "Set it in the environment")
    }
}

/// A token that has been traded in is no use to the next run. If the file cannot be written, that run says so.
fn keep_rotated(path: &Path, changed: &StorageState) {
    if let Ok(mut file) = StateFile::read(path) {
        let own = file.state.changed_in(changed, |_, _| true);
        file.state.update(&own);
        let _ = file.write(path);
    }
}
