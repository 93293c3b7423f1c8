//! The scenario files of a project, and the target of each of their tests.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::TestResult;
use wmcp_types::net::without_query;
use wmcp_verify::scenario::{Origin, Runner, Scenario, Test, TestStep};

use crate::config::Config;
use crate::error::ProjectError;
use crate::suite::{Group, Runnable};
use crate::{files, target};

impl Runnable for Test {
    fn name_and_line(&self) -> (&str, Option<u64>) {
        (&self.name, self.line)
    }

    fn needs_effects(&self) -> bool {
        self.steps.iter().any(TestStep::expects_effects)
    }

    fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    async fn run(&self, runner: &Runner<'_>, origin: Origin<'_>, _seed: u64) -> TestResult {
        Test::run(self, runner, origin).await
    }
}

pub struct Scenarios {
    /// Files, or folders with scenarios in them.
    pub paths: Vec<PathBuf>,
    /// In place of what the files say.
    pub target: Option<String>,
}

impl Scenarios {
    /// Every file is read before any test runs.
    pub fn read(&self, config: &Config) -> Result<Vec<Group<Test>>, ProjectError> {
        let only_configured = config.targets.first().filter(|_| config.targets.len() == 1);
        let mut groups: Vec<Group<Test>> = Vec::new();
        for path in self.files()? {
            let scenario = files::read_document(&path, "docs/testing.md", |file| {
                Scenario::read_after(file, &config.setup)
            })?;
            let file = files::name_of(&path);
            for test in scenario.tests {
                let own = test.target.as_ref().or(scenario.target.as_ref());
                let own = own.map(|name| target::beside(&path, name));
                let Some(target) = self.target.clone().or(own).or(only_configured.cloned()) else {
                    let remedy = "Add `target: localhost:3000`, or pass --target";
                    return Err(ProjectError::malformed(file, "it names no target", remedy));
                };
                if let Some(user) = &test.user {
                    config.user(user)?;
                }
                match groups.last_mut() {
                    Some(group)
                        if (&group.file, &group.target, &group.items[0].user)
                            == (&file, &target, &test.user) =>
                    {
                        group.items.push(test)
                    }
                    _ => groups.push(Group { file: file.clone(), target, items: vec![test] }),
                }
            }
        }
        Ok(groups)
    }

    /// What their results depend on: the scenarios, the settings and the source of each target.
    pub fn sources(&self, config: &Config) -> Vec<PathBuf> {
        let mut roots: Vec<PathBuf> = match self.read(config) {
            Ok(groups) => groups.iter().map(|group| source_of(&group.target).to_owned()).collect(),
            Err(_) => vec![".".into()],
        };
        roots.extend(self.paths.iter().chain(&config.path).cloned());
        roots.sort();
        roots.dedup();
        roots
    }

    fn files(&self) -> Result<IndexSet<PathBuf>, ProjectError> {
        let is_scenario = |path: &PathBuf| {
            regex!(r"(\.test\.(ya?ml|json)|(^|/)tests\.ya?ml)$").is_match(&path.to_string_lossy())
        };
        let mut found = IndexSet::new();
        for path in &self.paths {
            let inside: Vec<PathBuf> = if path.is_dir() {
                files::under(path).into_iter().filter(is_scenario).collect()
            } else {
                vec![path.clone()]
            };
            if inside.is_empty() {
                return Err(ProjectError::malformed(
                    files::name_of(path),
                    "this folder has no *.test.yaml",
                    "Name a scenario file; docs/testing.md shows one",
                ));
            }
            found.extend(inside.iter().map(|file| file.strip_prefix(".").unwrap_or(file).to_owned()));
        }
        Ok(found)
    }
}

/// The text of a scenario that wmcp has made, whose tests run as `user`.
pub fn to_text(mut scenario: Value, user: Option<&str>) -> String {
    if let (Some(user), Some(file)) = (user, scenario.as_object_mut()) {
        file.shift_insert(1, "user".into(), user.into());
    }
    wmcp_verify::restore_variables(&mut scenario["tests"]);
    files::to_yaml(&scenario)
}

/// The folder that is served. The source of any other target is taken to be the working folder.
fn source_of(target: &str) -> &Path {
    let path = Path::new(without_query(target));
    match path.parent() {
        _ if path.is_dir() => path,
        Some(folder) if path.is_file() && folder.is_dir() => folder,
        _ => Path::new("."),
    }
}
