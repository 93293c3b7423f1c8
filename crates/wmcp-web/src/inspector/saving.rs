//! "Save as a test": the log as a scenario, which is run once to see that it passes.

use serde_json::{Value, json};
use wmcp_project::scenarios;
use wmcp_project::suite::{self, Group, SuiteOptions};
use wmcp_types::net::is_loopback;
use wmcp_types::{Failure, Isolation, SuiteKind};
use wmcp_verify::scenario::{Document, Scenario};

use super::{Inspector, Open};

const FILE_NAME: &str = "recorded.test.yaml";

impl Inspector<'_> {
    /// Its `text`, and the `problem` that keeps it from passing, if one is known. Only with `is_tried` is it run.
    pub(super) async fn scenario(&self, open: &Open<'_>, is_tried: bool) -> Value {
        // The file goes wherever the browser saves it.
        let mut scenario = open.inspection.log().scenario(&open.target.absolute_name());
        open.replay.secrets().redact_test(&mut scenario["tests"]);
        open.replay.secrets().redact_json(&mut scenario["target"]);
        let text = scenarios::to_text(scenario, self.setup.options().user.as_deref());
        let running = open.inspection.log().entries.iter().find(|entry| entry.result.is_none()).cloned();
        let problem = match running {
            Some(entry) => Some(format!(
                "The call of {} has not ended, so nothing can be expected of it.",
                entry.step.tool
            )),
            None if is_tried => self.try_out(open, &text).await.err(),
            None => None,
        };
        json!({"name": FILE_NAME, "text": text, "problem": problem})
    }

    /// A run makes every call again, so it needs the consent that an audit does.
    fn why_not_tried(&self, open: &Open<'_>) -> Option<&'static str> {
        let consent = self.audits.options();
        let (log, tools) = (open.inspection.log(), open.inspection.listing().tools);
        let mut called =
            tools.iter().filter(|tool| log.entries.iter().any(|entry| entry.step.tool == tool.name));
        if !consent.allow_writes && !is_loopback(open.target.url.as_str()) {
            Some("the site is not on this machine; --allow-writes")
        } else if !consent.allow_consequential
            && !open.target.is_served()
            && called.any(|tool| tool.annotations.consequential_hint)
        {
            Some("it calls a consequential tool; --allow-consequential")
        } else {
            None
        }
    }

    async fn try_out(&self, open: &Open<'_>, text: &str) -> Result<(), String> {
        if let Some(reason) = self.why_not_tried(open) {
            return Err(format!("It was not run, so it may not pass: {reason} lets the inspector run it."));
        }
        let unreadable = |problem: String| format!("It cannot be run: {problem}.");
        let read = Document::from_yaml(text).and_then(|file| Scenario::read_after(&file, &self.setup.steps));
        let tests = read.map_err(|error| unreadable(error.problem))?.tests;
        let group = Group { file: FILE_NAME.into(), target: open.target.name.clone(), items: tests };
        let options = SuiteOptions {
            kind: SuiteKind::Test,
            seed: 0,
            runtimes: vec![self.setup.options().access.runtime],
            filters: Vec::new(),
            jobs: Some(1),
            share: None,
            isolation: Isolation::Auto,
            output_dir: self.output_dir.clone(),
            confirmed: self.audits.options().allow_consequential,
        };
        let report = suite::perform(vec![group], &options, self.setup, &|_| {}, std::future::pending()).await;
        let report = report.map_err(|error| unreadable(error.to_string()))?;
        match report.tests.into_iter().find_map(|test| test.failure) {
            Some(Failure { step, message, .. }) => {
                Err(format!("On a clean page it stops at `{step}`: {message}."))
            }
            None => Ok(()),
        }
    }
}
