//! The commands that prepare a tab's sessions: its own, and those of its frames and workers.

use serde_json::json;

use super::{Command, Shared, script};
use crate::state::journal::MAX_BODY;

/// The browser keeps at least this many of the latest answers.
const KEPT_BODIES: usize = 16;

impl Shared {
    /// What any session needs, a worker's included.
    pub(super) fn network_commands(&self) -> Vec<Command> {
        let network = json!({
            "maxPostDataSize": MAX_BODY,
            "maxResourceBufferSize": MAX_BODY,
            "maxTotalBufferSize": MAX_BODY * KEPT_BODIES,
        });
        let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true});
        let mut commands = vec![("Network.enable", network), ("Target.setAutoAttach", attach)];
        commands.extend(self.interception.patterns().map(|patterns| ("Fetch.enable", patterns)));
        commands
    }

    /// What a session with documents needs. Tools are announced only if this precedes their document.
    pub(super) fn document_commands(&self) -> Vec<Command> {
        let mut commands = self.network_commands();
        for method in ["Page.enable", "Runtime.enable", "Inspector.enable", "Audits.enable"] {
            commands.push((method, json!({})));
        }
        for name in script::BINDINGS {
            commands.push(("Runtime.addBinding", json!({"name": name})));
        }
        if self.options.tool_events {
            commands.push(("Runtime.addBinding", json!({"name": script::EVENT_BINDING})));
        }
        for source in script::sources(&self.options) {
            let script = json!({"source": source, "runImmediately": self.options.attended});
            commands.push(("Page.addScriptToEvaluateOnNewDocument", script));
        }
        if self.options.logged {
            commands.push(("Log.enable", json!({})));
        }
        commands.push(self.route.enable());
        commands
    }
}
