//! `wmcp.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;
use wmcp_judge::claim::{Convention, Marker};
use wmcp_judge::observer::IgnoredNoise;
use wmcp_types::{Capture, RuleLevels, Severity, Step};
use wmcp_verify::audit::{Invariant, ToolSettings};
use wmcp_verify::scenario::Expectations;
use wmcp_verify::trial::check_steps;

use crate::error::ProjectError;
use crate::files::{self, toml_to_json};
use crate::login::{DEFAULT_USER, NOBODY, User, UserTable};

const FILE_NAME: &str = "wmcp.toml";
const WAY_IN: [&str; 5] = ["login", "users", "reset_url", "reset_method", "setup"];
const MAX_INVARIANTS: usize = 100;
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
    /// By name. That of `[login]` is [`DEFAULT_USER`].
    pub users: BTreeMap<String, User>,
    /// What it says of how to get into the app, as it is written.
    pub(crate) way_in: toml::Table,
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
    login: Option<UserTable>,
    users: BTreeMap<String, UserTable>,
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
    rules: BTreeMap<String, Level>,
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

#[derive(Clone, Copy, Deserialize)]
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
        if file.invariants.len() > MAX_INVARIANTS {
            let problem =
                format!("it has {} invariants, and the limit is {MAX_INVARIANTS}", file.invariants.len());
            return Err(ProjectError::malformed(
                name,
                problem,
                "Each is called after every call of a sequence",
            ));
        }
        let levels = file.levels(&name)?;
        let users = users(file.login, file.users, path)?;
        let mut way_in: toml::Table = toml::from_str(text).unwrap_or_default();
        way_in.retain(|key, _| WAY_IN.contains(&key));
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
            let examples = table.examples.into_iter().map(|example| toml_to_json(example.into())).collect();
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
            levels,
            users,
            way_in,
        })
    }

    /// `None` for [`NOBODY`].
    pub fn user(&self, name: &str) -> Result<Option<&User>, ProjectError> {
        if name == NOBODY || self.users.contains_key(name) {
            return Ok(self.users.get(name));
        }
        let remedy = match wmcp_schema::lint::nearest(name, self.users.keys().map(String::as_str)) {
            Some(near) => format!("Did you mean `{near}`?"),
            None if name == DEFAULT_USER => "Add [login]".into(),
            None => format!("Add [users.{name}]"),
        };
        let file = self.path.as_deref().map_or(FILE_NAME.into(), files::name_of);
        Err(ProjectError::malformed(file, format!("there is no user `{name}`"), remedy))
    }
}

impl File {
    fn levels(&self, file: &str) -> Result<RuleLevels, ProjectError> {
        let known: Vec<&str> = wmcp_judge::rules::all().iter().map(|rule| rule.id).collect();
        let of_tools = self.tools.iter().map(|(tool, table)| (Some(tool.as_str()), &table.rules));
        let mut levels = RuleLevels::default();
        for (tool, rules) in of_tools.chain([(None, &self.rules)]) {
            for (id, level) in rules {
                if !known.contains(&id.as_str()) {
                    let remedy = wmcp_schema::lint::nearest(id, known)
                        .map_or("`wmcp explain` lists them".into(), |near| format!("Did you mean `{near}`?"));
                    return Err(ProjectError::malformed(file, format!("there is no rule `{id}`"), remedy));
                }
                levels.set(id, tool, level.severity());
            }
        }
        Ok(levels)
    }
}

fn users(
    login: Option<UserTable>,
    others: BTreeMap<String, UserTable>,
    path: &Path,
) -> Result<BTreeMap<String, User>, ProjectError> {
    let mut users = BTreeMap::new();
    if let Some(login) = login {
        users.insert(DEFAULT_USER.to_owned(), login.checked(path, "login")?);
    }
    for (name, table) in others {
        if name == NOBODY || users.contains_key(&name) {
            let problem = format!("the name of [users.{name}] is taken");
            return Err(ProjectError::malformed(files::name_of(path), problem, "Choose another"));
        }
        users.insert(name.clone(), table.checked(path, &format!("users.{name}"))?);
    }
    Ok(users)
}

impl StepTable {
    fn into_step(self) -> Step {
        let Self { goto, reload, click, tool, input, frame, submit, capture } = self;
        Step { goto, reload, click, tool, input: toml_to_json(input.into()), frame, submit, capture }
    }
}

impl InvariantTable {
    fn checked(self, file: &str) -> Result<Invariant, ProjectError> {
        let expect = toml_to_json(self.expect.into());
        let place = format!("{file}, the invariant `{}`", self.name);
        Expectations::check_of_reply(&expect)
            .map_err(|error| ProjectError::malformed(place, error.problem, REFERENCE))?;
        Ok(Invariant { name: self.name, call: Step::new(self.call, toml_to_json(self.input.into())), expect })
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
            equals: self.equals.map(toml_to_json),
            matches: self.matches.map(compile).transpose()?,
        })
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
            ("[tools.a.rules]\nno-efect = 'off'", "Did you mean `no-effect`?"),
            ("[login]\nsteps = [{ clik = 'a' }]", "[login]: there is no step `clik`"),
            (
                "[users.a]\nsteps = [{ fill = 'a', value = '{{PASSWORD}}' }]",
                "no earlier step captures `PASSWORD`",
            ),
            ("[users.a]\nstorage_state = 'a.json'\nsteps = [{ click = 'a' }]", "[users.a]: it has both"),
            ("[replies]\nrefusal = [{ matches = '(' }]", "not a regular expression"),
            ("[replies]\nrefusal = [{ pointer = 'code' }]", "like `/code`"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
