//! `wmcp.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use wmcp_judge::claim::{Convention, Marker};
use wmcp_judge::observer::IgnoredNoise;
use wmcp_types::{Capture, RuleLevels, Severity, Step};
use wmcp_verify::audit::{Invariant, ToolSettings};
use wmcp_verify::scenario::Expectations;

use crate::error::ProjectError;
use crate::files;
use wmcp_verify::trial::check_steps;

const FILE_NAME: &str = "wmcp.toml";
const REFERENCE: &str = "docs/configuration.md lists every setting";

/// A project's settings, checked.
#[derive(Debug, Default)]
pub struct Config {
    /// The file that they came from.
    pub path: Option<PathBuf>,
    pub targets: Vec<String>,
    pub crawl: bool,
    pub setup: Vec<Step>,
    pub invariants: Vec<Invariant>,
    pub reset_url: Option<String>,
    pub reset_method: String,
    pub tools: BTreeMap<String, ToolSettings>,
    pub convention: Convention,
    pub noise: IgnoredNoise,
    pub levels: RuleLevels,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    targets: Vec<String>,
    crawl: bool,
    setup: Vec<StepTable>,
    invariants: Vec<InvariantTable>,
    reset_url: Option<String>,
    reset_method: Option<String>,
    tools: BTreeMap<String, ToolTable>,
    replies: Replies,
    noise: NoiseTable,
    rules: BTreeMap<String, Level>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StepTable {
    goto: Option<String>,
    reload: bool,
    click: Option<String>,
    tool: String,
    input: toml::Table,
    frame: Option<String>,
    submit: bool,
    capture: BTreeMap<String, Capture>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InvariantTable {
    name: String,
    call: String,
    #[serde(default)]
    input: toml::Table,
    expect: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolTable {
    examples: Vec<toml::Table>,
    setup: Vec<StepTable>,
    skip: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Replies {
    success: Vec<MarkerTable>,
    refusal: Vec<MarkerTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MarkerTable {
    pointer: String,
    equals: Option<toml::Value>,
    matches: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NoiseTable {
    selectors: Vec<String>,
    storage: Vec<String>,
    requests: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Off,
    Info,
    Warning,
    Error,
}

impl Config {
    /// The named file, or `wmcp.toml` in the working folder if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self, ProjectError> {
        match named.or(Some(Path::new(FILE_NAME)).filter(|path| path.exists())) {
            Some(path) => Self::parse(&files::read_text(path)?, path),
            None => Ok(Self::default()),
        }
    }

    fn parse(text: &str, path: &Path) -> Result<Self, ProjectError> {
        let name = files::name_of(path);
        let file: File = toml::from_str(text).map_err(|error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map(|before| format!(", line {}", before.matches('\n').count() + 1));
            ProjectError::malformed(
                format!("{name}{}", line.unwrap_or_default()),
                error.message().trim().replace('\n', "; "),
                REFERENCE,
            )
        })?;
        let known: Vec<&str> = wmcp_judge::rules::all().iter().map(|rule| rule.id).collect();
        if let Some(id) = file.rules.keys().find(|id| !known.contains(&id.as_str())) {
            let remedy = wmcp_schema::lint::nearest(id, known)
                .map_or("`wmcp explain` lists them".into(), |near| format!("Did you mean `{near}`?"));
            return Err(ProjectError::malformed(name, format!("there is no rule `{id}`"), remedy));
        }
        let markers = |tables: Vec<MarkerTable>| {
            tables.into_iter().map(|table| table.checked(&name)).collect::<Result<Vec<_>, _>>()
        };
        let steps = |tables: Vec<StepTable>, earlier: &[Step]| {
            let steps: Vec<Step> = tables.into_iter().map(StepTable::into_step).collect();
            check_steps(earlier, &steps)
                .map_err(|problem| ProjectError::malformed(format!("{name}, setup"), problem, REFERENCE))?;
            Ok::<_, ProjectError>(steps)
        };
        let setup = steps(file.setup, &[])?;
        let tool = |(name, table): (String, ToolTable)| {
            let examples = table.examples.into_iter().map(|example| to_json(example.into())).collect();
            Ok((name, ToolSettings { examples, setup: steps(table.setup, &setup)?, skip: table.skip }))
        };
        let tools = file.tools.into_iter().map(tool).collect::<Result<_, ProjectError>>()?;
        let beside = |target: String| crate::target::beside(path, &target);
        Ok(Self {
            path: Some(path.into()),
            targets: file.targets.into_iter().map(beside).collect(),
            crawl: file.crawl,
            setup,
            invariants: file
                .invariants
                .into_iter()
                .map(|table| table.checked(&name))
                .collect::<Result<_, _>>()?,
            reset_url: file.reset_url,
            reset_method: file.reset_method.map_or("POST".into(), |method| method.to_uppercase()),
            tools,
            convention: Convention {
                success: markers(file.replies.success)?,
                refusal: markers(file.replies.refusal)?,
            },
            noise: IgnoredNoise {
                selectors: file.noise.selectors,
                storage: file.noise.storage,
                requests: file.noise.requests,
            },
            levels: RuleLevels(file.rules.into_iter().map(|(id, level)| (id, level.severity())).collect()),
        })
    }
}

impl StepTable {
    fn into_step(self) -> Step {
        let Self { goto, reload, click, tool, input, frame, submit, capture } = self;
        Step { goto, reload, click, tool, input: to_json(input.into()), frame, submit, capture }
    }
}

impl InvariantTable {
    fn checked(self, file: &str) -> Result<Invariant, ProjectError> {
        let expect = to_json(self.expect.into());
        let place = format!("{file}, the invariant `{}`", self.name);
        Expectations::check_of_reply(&expect)
            .map_err(|error| ProjectError::malformed(place, error.problem, REFERENCE))?;
        Ok(Invariant { name: self.name, call: Step::new(self.call, to_json(self.input.into())), expect })
    }
}

impl Level {
    fn severity(self) -> Option<Severity> {
        match self {
            Self::Off => None,
            Self::Info => Some(Severity::Info),
            Self::Warning => Some(Severity::Warning),
            Self::Error => Some(Severity::Error),
        }
    }
}

impl MarkerTable {
    fn checked(self, file: &str) -> Result<Marker, ProjectError> {
        let malformed =
            |problem: String| ProjectError::malformed(format!("{file}, [replies]"), problem, REFERENCE);
        if !self.pointer.is_empty() && !self.pointer.starts_with('/') {
            return Err(malformed(format!(
                "the pointer `{0}` must start with a slash, like `/{0}`",
                self.pointer
            )));
        }
        if self.pointer.is_empty() && self.equals.is_none() && self.matches.is_none() {
            return Err(malformed("an entry needs `pointer`, `equals` or `matches`".into()));
        }
        let compile = |pattern: String| {
            Regex::new(&pattern).map_err(|error| {
                malformed(format!(
                    "`{pattern}` is not a regular expression ({})",
                    error.to_string().lines().last().unwrap_or_default()
                ))
            })
        };
        Ok(Marker {
            pointer: self.pointer,
            equals: self.equals.map(to_json),
            matches: self.matches.map(compile).transpose()?,
        })
    }
}

/// An unquoted date is the string that it looks like.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(fields) => {
            fields.into_iter().map(|(name, field)| (name, to_json(field))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(text, Path::new("wmcp.toml")).map_err(|error| error.to_string())
    }

    #[test]
    fn an_unquoted_date_is_a_string() {
        let config = parse("[tools.book]\nexamples = [{ date = 2027-01-08, guests = 2 }]").unwrap();
        assert_eq!(config.tools["book"].examples, [serde_json::json!({"date": "2027-01-08", "guests": 2})]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("\n[tools.book]\nexample = []", "line 3: unknown field `example`"),
            ("targets = [", "line 1"),
            ("[rules]\nschema-violaton = 'off'", "Did you mean `schema-violation`?"),
            ("[replies]\nrefusal = [{ matches = '(' }]", "not a regular expression"),
            ("[replies]\nrefusal = [{ pointer = 'code' }]", "like `/code`"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
