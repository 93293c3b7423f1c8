//! The commands that reproduce what the `effects` phase finds in one tool.

use serde_json::Value;
use wmcp_judge::rules::Replays;
use wmcp_types::Mode;

use super::options::AuditTarget;
use super::subject::Subject;

pub(super) struct ToolReplays<'a> {
    pub subject: &'a Subject,
    pub target: &'a AuditTarget,
}

impl Replays for ToolReplays<'_> {
    fn call(&self, input: &Value) -> String {
        self.subject.replay(self.target, input)
    }

    fn check(&self, input: &Value, mode: Mode) -> String {
        let Self { subject, target } = self;
        target.replay.check(&subject.whole_setup(target), &subject.step.with_input(input.clone()), mode)
    }

    fn audit(&self) -> String {
        self.subject.audit_replay(self.target, Some("effects"))
    }
}
