//! The scripts that run in every document, and calling into them.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use wmcp_types::Runtime;

use super::{Page, PageOptions};
use crate::BrowserError;
use crate::cdp::{Session, take, text};
use crate::route::without_own_frames;

/// Through this, a form tool reports what it held when it was submitted.
pub(super) const SUBMIT_BINDING: &str = "wmcpSubmitted";
/// Through this, the page tells what a call returned, and that it left work for later.
pub(super) const CALL_BINDING: &str = "wmcpCall";
/// Through this, the page tells of its tools what the protocol does not.
pub(super) const TOOLS_BINDING: &str = "wmcpTools";
/// Those that every document gets.
pub(super) const BINDINGS: [&str; 3] = [SUBMIT_BINDING, CALL_BINDING, TOOLS_BINDING];
pub(super) const EVENT_BINDING: &str = "wmcpToolEvent";
/// How long a frame other than the main one may take to answer.
const SUBFRAME_DEADLINE: Duration = Duration::from_secs(3);
pub(super) const SCRIPT_DEADLINE: Duration = Duration::from_secs(10);

pub(super) const INSTRUMENTS: &str = concat!(
    "(() => {\"use strict\";\n",
    include_str!("../scripts/owners.js"),
    include_str!("../scripts/timers.js"),
    include_str!("../scripts/clock.js"),
    include_str!("../scripts/requests.js"),
    include_str!("../scripts/changes.js"),
    include_str!("../scripts/snapshot.js"),
    include_str!("../scripts/encoded.js"),
    include_str!("../scripts/storage.js"),
    include_str!("../scripts/server.js"),
    include_str!("../scripts/frameworks.js"),
    include_str!("../scripts/memory.js"),
    include_str!("../scripts/registry.js"),
    include_str!("../scripts/calls.js"),
    include_str!("../scripts/forms.js"),
    include_str!("../scripts/direct.js"),
    include_str!("../scripts/unseen.js"),
    include_str!("../scripts/element.js"),
    include_str!("../scripts/custom.js"),
    include_str!("../scripts/discover.js"),
    include_str!("../scripts/route.js"),
    include_str!("../scripts/links.js"),
    include_str!("../scripts/frugal.js"),
    include_str!("../scripts/main.js"),
    "})();\n//# sourceURL=wmcp://instruments.js"
);
pub(super) const LEGACY_ADAPTER: &str =
    concat!(include_str!("../scripts/legacy.js"), "//# sourceURL=wmcp://legacy.js");
/// No request can be stopped once it has become a socket.
const SEAL: &str = "WebSocket.prototype.send = () => {};";
const SPARE: &str = "window[Symbol.for('wmcp')]('spare', []);";
pub(crate) const DISPATCH: &str = include_str!("../scripts/dispatch.js");

/// The kit's modules as one script. An insecure page has no `modelContext`.
static MOCK: LazyLock<String> = LazyLock::new(|| {
    let modules = concat!(
        include_str!("../../../../packages/kit/src/mock-forms.js"),
        include_str!("../../../../packages/kit/src/mock.js")
    );
    let lines = modules.lines().filter(|line| !line.starts_with("import "));
    let body = lines.map(|line| line.strip_prefix("export ").unwrap_or(line)).collect::<Vec<_>>().join("\n");
    format!(
        "(() => {{\"use strict\";\n{body}\nif (isSecureContext) installMock();}})();\n//# sourceURL=wmcp://mock.js"
    )
});

/// In the order in which they must run.
pub(super) fn sources(options: &PageOptions) -> impl Iterator<Item = &'static str> {
    let mock = (options.access.runtime == Runtime::Mock).then(|| MOCK.as_str());
    let adapter = options.legacy_adapter.then_some(LEGACY_ADAPTER);
    let (seal, spare) = (options.sealed.then_some(SEAL), options.frugal.then_some(SPARE));
    [mock, seal, Some(INSTRUMENTS), spare, adapter].into_iter().flatten()
}

/// What a command of the instruments gave or threw.
pub(super) fn read_result<T: DeserializeOwned>(mut answer: Value) -> Result<T, BrowserError> {
    if let Some(details) = answer.get("exceptionDetails") {
        return Err(BrowserError::Script(
            text(&details["exception"], "description").lines().next().unwrap_or_default().into(),
        ));
    }
    let result = match take(&mut answer, "/result/value") {
        Value::String(json) => {
            wmcp_types::json::parse(&json).map_err(|error| BrowserError::Script(error.to_string()))?
        }
        mut wrapped => take(&mut wrapped, "/result"),
    };
    serde_json::from_value(result).map_err(|error| BrowserError::Script(error.to_string()))
}

/// What a caller's own script gave or threw.
pub(super) fn value_or_thrown(mut answer: Value) -> Result<Value, BrowserError> {
    let Some(details) = answer.get("exceptionDetails") else {
        return Ok(take(&mut answer, "/result/value"));
    };
    let thrown = details["exception"]["description"].as_str().or(details["exception"]["value"].as_str());
    Err(BrowserError::Threw(without_own_frames(thrown.unwrap_or(text(details, "text")))))
}

/// The parameters of `Runtime.callFunctionOn` for a command of `scripts/main.js`.
pub(super) fn call_params(context: &str, command: &str, args: Value, by_value: bool) -> Value {
    json!({
        "functionDeclaration": DISPATCH,
        "uniqueContextId": context,
        "arguments": dispatch_arguments(command, &args),
        "awaitPromise": true,
        "returnByValue": by_value,
        "silent": true,
    })
}

/// `args` is a list.
pub(crate) fn dispatch_arguments(command: &str, args: &Value) -> Value {
    let values = args.as_array().into_iter().flatten().map(|value| json!({"value": value}));
    [json!({"value": command})].into_iter().chain(values).collect()
}

/// An expression that runs a command of `scripts/main.js`. `args` is source text, so it may hold functions.
pub(super) fn command_source(command: &str, args: &str) -> String {
    format!("window[Symbol.for('wmcp')]('{command}', [{args}])")
}

impl Page {
    /// Runs a command of `scripts/main.js` in one frame.
    pub(super) async fn run<T: DeserializeOwned>(
        &self,
        frame_id: &str,
        command: &str,
        args: Value,
    ) -> Result<T, BrowserError> {
        read_result(self.dispatch(frame_id, command, args, true).await?.1)
    }

    /// The frame's session and the protocol's answer. Without `by_value`, an element stays in the page.
    pub(super) async fn dispatch(
        &self,
        frame_id: &str,
        command: &str,
        args: Value,
        by_value: bool,
    ) -> Result<(Session, Value), BrowserError> {
        let (session, context) = self.world_of(frame_id)?;
        let deadline = if frame_id == self.shared.target_id { SCRIPT_DEADLINE } else { SUBFRAME_DEADLINE };
        let params = call_params(&context, command, args, by_value);
        let answer = session.send_within("Runtime.callFunctionOn", params, deadline).await?;
        Ok((session, answer))
    }

    /// The session of a frame, and the context in which its scripts run.
    pub(super) fn world_of(&self, frame_id: &str) -> Result<(Session, String), BrowserError> {
        let state = self.state();
        let frame = state.frames.get(frame_id).filter(|_| !state.gone).ok_or(BrowserError::PageGone)?;
        let context = frame.context.clone();
        let context = context.ok_or_else(|| BrowserError::Script("the frame has no document".into()))?;
        Ok((frame.session.clone(), context))
    }

    pub(super) async fn run_in_main<T: DeserializeOwned>(
        &self,
        command: &str,
        args: Value,
    ) -> Result<T, BrowserError> {
        self.run(&self.shared.target_id, command, args).await
    }

    /// Ids of the frames that have a document, the main frame first and the others by URL.
    pub(super) fn live_frames(&self) -> Vec<String> {
        let state = self.state();
        let mut frames: Vec<_> = state
            .frames
            .iter()
            .filter(|(id, frame)| frame.context.is_some() || **id == state.main_id)
            .collect();
        frames.sort_by_key(|(id, frame)| (**id != state.main_id, &frame.url));
        frames.into_iter().map(|(id, _)| id.clone()).collect()
    }

    /// Runs a command in every frame, the main frame first.
    pub(super) async fn run_everywhere<T: DeserializeOwned>(
        &self,
        command: &str,
        args: Value,
    ) -> Vec<(String, Result<T, BrowserError>)> {
        let frames = self.live_frames();
        let results = join_all(frames.iter().map(|frame| self.run(frame, command, args.clone()))).await;
        frames.into_iter().zip(results).collect()
    }

    /// The result of the main frame, which must answer, and those of the other frames that did.
    pub(super) async fn main_and_others<T: DeserializeOwned>(
        &self,
        command: &str,
        args: Value,
    ) -> Result<(T, Vec<T>), BrowserError> {
        let mut results = self.run_everywhere(command, args).await.into_iter().map(|(_, result)| result);
        let main = results.next().ok_or(BrowserError::PageGone)??;
        Ok((main, results.flatten().collect()))
    }

    /// The results of the frames that answered.
    pub(super) async fn gather<T: DeserializeOwned>(&self, command: &str, args: Value) -> Vec<T> {
        self.run_everywhere(command, args).await.into_iter().filter_map(|(_, result)| result.ok()).collect()
    }

    pub(super) async fn tell_frames(&self, command: &str) {
        self.gather::<Value>(command, json!([])).await;
    }
}
