//! Puts custom tools into a page. Their code comes through the debugger, so no content security policy stops it.

use std::fmt::Debug;
use std::sync::Arc;

use serde_json::{Value, json};
use wmcp_types::{Authorship, Reply, Spec, Tool};

use super::discover::{self, Discovery};
use super::{Page, Shared, script};
use crate::BrowserError;
use crate::cdp::{Session, text};
use crate::state::{LiveTool, State};

/// What the address of a custom tool's code starts with.
const SCHEME: &str = "wmcp-custom:";

/// Where a page's custom tools come from.
pub trait CustomTools: Debug + Send + Sync {
    /// The spec and the body of each tool of exactly this origin.
    fn saved(&self, origin: &str) -> Vec<(Spec, String)>;
    /// What is known of a saved tool, and the file of its body.
    fn describe(&self, origin: &str, name: &str) -> Option<(Authorship, String)>;
    /// Told of every call of a saved tool.
    fn called(&self, origin: &str, name: &str, input: &Value, reply: &Reply);
    /// Told in its place of a call that failed on a page which may be signed out, as `sign` says.
    fn failed_signed_out(&self, _origin: &str, _name: &str, _reply: &Reply, _sign: &str) {}
}

fn without_end(body: &str) -> &str {
    body.trim_end().trim_end_matches(';')
}

/// The command that registers a tool in the main frame's document, and in no later one. The body starts on line 1.
fn installation(state: &State, spec: &Spec, body: &str) -> Option<(Session, Value)> {
    let mut hints = spec.annotations.clone().unwrap_or_default();
    if spec.consequential {
        hints.insert("consequentialHint".into(), true.into());
    }
    let mut definition = json!({"name": spec.name, "description": spec.description, "inputSchema": spec.input_schema, "annotations": hints});
    if let Some(title) = spec.more.get("title") {
        definition["title"] = title.clone();
    }
    let call = script::command_source("addCustom", &format!("{definition}, () => ({}\n)", without_end(body)));
    let expression = format!("{call}\n//# sourceURL={SCHEME}{}", spec.name);
    let params = json!({"expression": expression, "uniqueContextId": state.main().context.as_ref()?, "awaitPromise": true, "silent": true});
    Some((state.main().session.clone(), params))
}

/// Called once the main frame's document is parsed, so that the page's own tools come first.
pub(super) fn apply_saved(shared: &Shared, state: &State) {
    let origin = &state.main().origin;
    let Some(custom) = shared.options.custom.as_ref().filter(|_| origin.starts_with("http")) else { return };
    for (spec, body) in custom.saved(origin) {
        let is_taken = state.tools.iter().any(|live| live.in_main_frame && live.tool.name == spec.name);
        let is_withheld = state.unregistered.contains(&(origin.clone(), spec.name.clone()));
        if !is_taken
            && !is_withheld
            && let Some((session, params)) = installation(state, &spec, &body)
        {
            session.post("Runtime.evaluate", params);
        }
    }
}

/// Marks a tool that was registered from a custom tool's code.
pub(super) fn mark(shared: &Shared, origin: &str, tool: &mut Tool) {
    let was_installed = tool.authorship.is_some()
        || tool.source.as_ref().is_some_and(|source| source.file.strip_prefix(SCHEME) == Some(&tool.name));
    let Some(custom) = shared.options.custom.as_ref().filter(|_| was_installed) else { return };
    let (authorship, file) = custom.describe(origin, &tool.name).unzip();
    tool.authorship = Some(authorship.unwrap_or(Authorship { authored: true, ..Authorship::default() }));
    tool.source = file.map(Into::into);
}

/// The custom tools of one tab.
#[derive(Clone, Copy)]
pub struct CustomToolset<'a> {
    pub(super) page: &'a Page,
}

impl CustomToolset<'_> {
    /// What the author of a tool needs to know of the page, which must keep logs.
    /// `scope` is a CSS selector for the part whose snapshot and forms are wanted.
    pub async fn discover(self, scope: Option<&str>) -> Result<Discovery, BrowserError> {
        discover::describe(self.page, scope).await
    }

    /// Fails unless `body` is an expression whose value is a function.
    pub async fn check_body(self, body: &str) -> Result<(), BrowserError> {
        let body = without_end(body);
        let compile = json!({"expression": format!("(\n{body}\n)"), "sourceURL": "", "persistScript": false});
        let compiled = self
            .page
            .shared
            .session
            .send_within("Runtime.compileScript", compile, script::SCRIPT_DEADLINE)
            .await?;
        if let Some(details) = compiled.get("exceptionDetails") {
            let (line, column) = (
                details["lineNumber"].as_u64().unwrap_or(1) as usize,
                details["columnNumber"].as_u64().unwrap_or(0) as usize,
            );
            // What is left open shows only at the bracket that was added.
            let end = (body.lines().count(), body.lines().last().unwrap_or_default().chars().count());
            let ((line, column), message) = if line > end.0 {
                (end, "SyntaxError: Unexpected end of input")
            } else {
                ((line, column), text(&details["exception"], "description"))
            };
            return Err(BrowserError::Body(format!("{message}, at line {line}, column {}", column + 1)));
        }
        match self.page.javascript().evaluate(&format!("typeof ({body}\n)"), script::SCRIPT_DEADLINE).await {
            Ok(kind) if kind == "function" => Ok(()),
            Ok(kind) => Err(BrowserError::Body(format!(
                "its value is of the type {kind}, not a function. It has been evaluated, so drop any `()` at its end"
            ))),
            Err(BrowserError::Threw(thrown)) => {
                Err(BrowserError::Body(thrown.lines().next().unwrap_or_default().into()))
            }
            Err(error) => Err(error),
        }
    }

    /// Registers a tool, in place of any custom one of its name, if the page is still at `origin`.
    pub async fn add(self, origin: &str, spec: &Spec, body: &str) -> Result<LiveTool, BrowserError> {
        let refused = |cause: String| BrowserError::CustomRefused { name: spec.name.clone(), cause };
        let (session, params) = {
            let state = self.page.state();
            if state.tools.iter().any(|live| {
                live.in_main_frame && live.tool.name == spec.name && live.tool.authorship.is_none()
            }) {
                return Err(refused("the page has a tool of its own by that name".into()));
            }
            installation(&state, spec, body)
                .filter(|_| state.main().origin == origin)
                .ok_or_else(|| refused(format!("the page is no longer at {origin}")))?
        };
        let answer = session.send_within("Runtime.evaluate", params, script::SCRIPT_DEADLINE).await?;
        script::value_or_thrown(answer)
            .map_err(|thrown| refused(thrown.to_string().lines().next().unwrap_or_default().into()))?;
        let live = self
            .page
            .wait_for_tool(script::SCRIPT_DEADLINE, |live| live.in_main_frame && live.tool.name == spec.name)
            .await;
        live.ok_or_else(|| refused("the browser did not list it".into()))
    }

    /// Takes a custom tool off the page's present document.
    pub async fn remove(self, name: &str) -> Result<(), BrowserError> {
        self.page.run_in_main::<Value>("removeCustom", json!([name])).await.map(drop)
    }

    /// Whether this tab's later documents go without a saved tool. Returns how it was.
    pub fn withhold(self, origin: &str, name: &str, withheld: bool) -> bool {
        let key = (origin.to_owned(), name.to_owned());
        let names = &mut self.page.state().unregistered;
        if withheld { !names.insert(key) } else { names.remove(&key) }
    }

    /// Where the page's custom tools come from.
    pub fn source(self) -> Option<Arc<dyn CustomTools>> {
        self.page.shared.options.custom.clone()
    }

    /// Passes the end of a call on to the library, if the tool is a custom one.
    pub fn report_call(self, tool: &LiveTool, input: &Value, reply: &Reply) {
        if let Some(custom) =
            self.page.shared.options.custom.as_ref().filter(|_| tool.tool.authorship.is_some())
        {
            custom.called(&tool.origin, &tool.tool.name, input, reply);
        }
    }
}
