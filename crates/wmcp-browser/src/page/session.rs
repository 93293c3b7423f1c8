//! The commands that prepare a tab's sessions: its own, and those of its frames and workers.

use serde_json::json;

use super::{Command, Shared, script};

impl Shared {
    /// What any session needs, a worker's included.
    pub(super) fn network_commands(&self) -> Vec<Command> {
        let body_bytes = if self.options.logged { 1 << 21 } else { 1 << 16 };
        let network = json!({"maxPostDataSize": 1 << 16, "maxTotalBufferSize": body_bytes << 4, "maxResourceBufferSize": body_bytes});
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
        commands.push(("Runtime.addBinding", json!({"name": script::SUBMIT_BINDING})));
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
