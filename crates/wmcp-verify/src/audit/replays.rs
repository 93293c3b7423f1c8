//! The commands and the steps that reproduce one tool's trials.

use std::sync::Arc;

use wmcp_judge::outcome::Outcome;
use wmcp_judge::rules::Replays;
use wmcp_types::{Mode, ShownStep, Step, joined};

use super::options::AuditTarget;
use super::subject::Subject;

/// A trial that follows more text than this in other calls is replayed as an audit.
const LONGEST_TRAIL: usize = 8000;

#[derive(Clone, Copy)]
pub(super) struct ToolReplays<'a> {
    pub subject: &'a Subject,
    pub target: &'a AuditTarget,
}

impl ToolReplays<'_> {
    /// `wmcp call` asks no consent, so what was held back is replayed as an audit.
    pub fn of_audit(self, only: Option<&str>) -> String {
        let Self { subject, target } = self;
        let setup = [target.site.setup.as_slice(), &subject.tool.reached_by].concat();
        target.replay.audit(Some(&subject.tool.name), only, &setup)
    }

    /// `phase` is the one that made the call.
    pub fn of_call(self, call: &Outcome, phase: &str) -> String {
        match self.setup_of(call) {
            Some(setup) => self.target.replay.call(&setup, &self.step_of(call)),
            None => self.of_audit(Some(phase)),
        }
    }

    pub fn of_steps(self, call: &Outcome, times: usize) -> Vec<ShownStep> {
        let before = call.trail.before.iter().map(|step| Step::clone(step));
        let steps = before.chain(std::iter::repeat_n(self.step_of(call), times)).map(ShownStep::from);
        if is_short(call) { joined(steps) } else { Vec::new() }
    }

    fn step_of(self, call: &Outcome) -> Step {
        self.subject.step.with_input(call.trail.template.as_ref().unwrap_or(&call.input).clone())
    }

    fn setup_of(self, call: &Outcome) -> Option<Vec<Step>> {
        let own = call.trail.before.iter().map(Arc::as_ref);
        is_short(call).then(|| self.target.site.setup.iter().chain(own).cloned().collect())
    }
}

fn is_short(call: &Outcome) -> bool {
    let mut length = 0;
    let mut lengths =
        call.trail.before.iter().map(|step| step.input.to_string().len() + step.tool.len() + 24);
    call.trail.extra == 0
        || lengths.all(|own| {
            length += own;
            length <= LONGEST_TRAIL
        })
}

impl Replays for ToolReplays<'_> {
    fn call(&self, call: &Outcome) -> String {
        self.of_call(call, "effects")
    }

    fn check(&self, call: &Outcome, mode: Mode) -> String {
        match self.setup_of(call) {
            Some(setup) => self.target.replay.check(&setup, &self.step_of(call), mode),
            None => self.audit(),
        }
    }

    fn steps(&self, call: &Outcome, times: usize) -> Vec<ShownStep> {
        self.of_steps(call, times)
    }

    fn audit(&self) -> String {
        self.of_audit(Some("effects"))
    }
}
