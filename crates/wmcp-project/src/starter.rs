//! A project's first `wmcp.toml`, test and evals, from the inputs that a page's tools accept.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml_edit::Key;
use wmcp_types::{AuditReport, TargetReport};
use wmcp_verify::audit::AuditOptions;
use wmcp_verify::scenario::{first_evals, first_scenario};
use wmcp_verify::{Replay, Secrets};

use crate::auditing::{Audited, default_options};
use crate::error::ProjectError;
use crate::login::{DEFAULT_USER, StateFile};
use crate::scenarios;
use crate::setup::{ReplayFlag, Setup};
use crate::target::Target;

const SCENARIO_NOTE: &str =
    "# Run with `wmcp test`. Each input was accepted once; add what the reply and the page must show.\n";

/// The flags that say who signs in. `wmcp.toml` cannot stand in for the first three.
const LOGIN_FLAGS: [&str; 5] = ["--profile", "--devtools-url", "--user", "--storage-state", "--config"];

pub struct Starter {
    pub target: String,
    /// Each name with its text.
    pub files: [(&'static str, String); 3],
    /// The tools that were not called, or accepted no input.
    pub untested: Vec<String>,
    /// The headers that were given, which `wmcp.toml` refers to and must not hold.
    pub login: Option<(PathBuf, StateFile)>,
}

impl Starter {
    /// For an audit that only finds an input for each tool.
    pub fn audit_options(setup: &Setup, allow_writes: bool) -> AuditOptions {
        AuditOptions {
            phases: Vec::new(),
            finds_controls: true,
            crawl: true,
            allow_writes,
            ..default_options(setup)
        }
    }

    /// From that audit of one target. `named` is the target as the user wrote it, perhaps with a password.
    pub fn of(Audited { report, loss }: Audited, setup: &Setup, named: &str) -> Result<Self, ProjectError> {
        if let Some(loss) = loss {
            return Err(loss);
        }
        let page = &report.targets[0];
        if let Some(cause) = page.diagnosis.first() {
            return Err(ProjectError::malformed(&page.target, &cause.message, &cause.remedy));
        }
        let scenario = first_scenario(&report, page, &page.target);
        let scenario = scenarios::to_text(scenario, setup.options().user.as_deref());
        let (way_in, login) = way_in(setup, named)?;
        let files = [
            ("wmcp.toml", settings(&report, page, way_in)),
            ("wmcp.test.yaml", format!("{SCENARIO_NOTE}{scenario}")),
            ("evals.json", wmcp_report::json(&first_evals(&report, page)) + "\n"),
        ];
        let is_tested = |name: &str| {
            let mut controls = report.controls.iter();
            controls.any(|control| control.tool == name && control.accepted && control.result.passed())
        };
        let names = page.tools.iter().map(|tool| tool.name.clone());
        let untested = names.filter(|name| !is_tested(name)).collect();
        Ok(Self { target: page.target.clone(), files, untested, login })
    }
}

/// The settings that get into the app as this run did, and the file that they need.
fn way_in(setup: &Setup, named: &str) -> Result<(toml::Table, Option<(PathBuf, StateFile)>), ProjectError> {
    let (options, mut table) = (setup.options(), setup.config.way_in.clone());
    let saved_in =
        |path: &Path| toml::Value::from(toml::toml! { storage_state = (wmcp_os::paths::portable(path)) });
    // A path was written from the folder of another file, perhaps.
    for (name, user) in &setup.config.users {
        let own = match table.get_mut("login").filter(|_| name == DEFAULT_USER) {
            Some(login) => Some(login),
            None => table.get_mut("users").and_then(|users| users.get_mut(name)),
        };
        if let Some((own, path)) =
            own.and_then(|own| own.get_mut("storage_state")).zip(user.storage_state.as_ref())
        {
            *own = wmcp_os::paths::portable(path).into();
        }
    }
    if options.steps.is_some() {
        let steps = toml::Value::try_from(&setup.steps);
        let steps = steps.map_err(|error| ProjectError::malformed("--setup", error, "TOML has no null"))?;
        table.insert("setup".into(), steps);
    }
    let basic_auth = Target::remote(named).ok().and_then(|target| target.basic_auth);
    let mut headers = setup.headers.clone();
    headers.extend(basic_auth.map(|value| ("Authorization".into(), value)));
    if !headers.is_empty() && setup.keeps_headers() {
        let path = StateFile::default_path(DEFAULT_USER);
        table.insert("login".into(), saved_in(&path));
        return Ok((table, Some((path, StateFile::new(setup.state.clone(), headers)))));
    }
    if let Some(path) = &options.storage_state {
        table.insert("login".into(), saved_in(path));
    }
    Ok((table, None))
}

impl Setup {
    /// Whether the headers that flags give can become `[login]`, since no other login is in use.
    fn keeps_headers(&self) -> bool {
        let has_other = self.options().user.is_some() || self.config.users.contains_key(DEFAULT_USER);
        self.options().storage_state.is_some() || !has_other
    }

    /// The flags that later commands need to sign in as this run did. With `is_kept`, the starter's `wmcp.toml` is in use.
    pub fn login_flags(&self, is_kept: bool) -> String {
        let mut replay = Replay::default();
        for (name, _) in self.headers.iter().filter(|_| !(is_kept && self.keeps_headers())) {
            replay.secret_flag("--header", &format!("{name}: "), &Secrets::variable("HEADER", name));
        }
        let needed = if is_kept { &LOGIN_FLAGS[..3] } else { &LOGIN_FLAGS[..] };
        for flag in &self.options().replay {
            match flag {
                ReplayFlag::Value(flag, value) if needed.contains(flag) => replay.flag(flag, value),
                ReplayFlag::Secret { flag, prefix, variable } => replay.secret_flag(flag, prefix, variable),
                _ => {}
            }
        }
        if let Some(path) = self.options().steps.as_ref().filter(|_| !is_kept) {
            replay.flag("--setup", &wmcp_os::paths::portable(path));
        }
        replay.flags()
    }
}

fn settings(report: &AuditReport, page: &TargetReport, way_in: toml::Table) -> String {
    let mut examples = IndexMap::new();
    for control in report.controls.iter().filter(|control| control.accepted && control.references.is_empty())
    {
        if let Ok(toml::Value::Table(example)) = toml::Value::try_from(&control.input)
            && !example.is_empty()
        {
            examples.insert(&control.tool, toml::Value::Table(example));
        }
    }
    let target = toml::Value::from(page.target.as_str());
    let mut text = format!(
        "# Audited when no target is named.\ntargets = [{target}]\n\n# Follow links to the tools of other routes.\ncrawl = true\n\n# Called before every clean page, if your server keeps state.\n"
    );
    if !way_in.contains_key("reset_url") {
        text += "# reset_url = \"/test/reset\"\n";
    }
    let (tables, values): (Vec<_>, Vec<_>) = way_in.into_iter().partition(|(_, value)| value.is_table());
    text += &lines(values);
    for (name, table) in tables {
        let users = match (name.as_str(), table) {
            ("users", toml::Value::Table(users)) => {
                users.into_iter().map(|(user, table)| (format!("users.{}", Key::new(user)), table)).collect()
            }
            (_, table) => vec![(name, table)],
        };
        for (heading, table) in users {
            text += &format!("\n[{heading}]\n{}", lines(table.as_table().cloned().unwrap_or_default()));
        }
    }
    for (tool, example) in examples {
        text += &format!("\n[tools.{}]\nexamples = [{example}]\n", Key::new(tool));
    }
    text
}

/// A list has a line for each item.
fn lines(fields: impl IntoIterator<Item = (String, toml::Value)>) -> String {
    let line = |(key, value): (String, toml::Value)| match value {
        toml::Value::Array(items) => {
            format!("{key} = [\n{}]\n", items.iter().map(|item| format!("  {item},\n")).collect::<String>())
        }
        value => format!("{key} = {value}\n"),
    };
    fields.into_iter().map(line).collect()
}
