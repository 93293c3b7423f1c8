//! Finds tools that appear only after a call.

use std::collections::HashSet;

use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::NewTool;
use wmcp_schema::Clues;
use wmcp_types::Step;
use wmcp_types::net::origin_of;
use wmcp_types::text::{listed, words};

use super::runner::{Need, Runner};
use super::subject::Subject;
use crate::error::VerifyError;

/// Words in the name of a tool that may show another part of the site.
const SWITCHING: &str = "go goto open navigate show switch view select";
/// How many other inputs a tool gets that may lead somewhere else with each.
const MAX_DESTINATIONS: usize = 8;

/// Calls after which the page has tools that it lacked.
pub(super) struct Opening {
    pub steps: Vec<Step>,
    pub tools: Vec<String>,
    /// What the last call was given and what it said.
    pub clues: Clues,
}

/// The ways that lead on from one tool. Their tools are added to `known`.
pub(super) async fn routes_from(
    runner: &mut Runner<'_>,
    subject: &Subject,
    clues: &Clues,
    seed: u64,
    known: &mut HashSet<String>,
) -> Result<Vec<Opening>, VerifyError> {
    let Some(found) = subject.accepted_control() else { return Ok(Vec::new()) };
    let origin = origin_of(&runner.site().url);
    let is_new = |tool: &NewTool, known: &HashSet<String>| {
        origin.as_ref() == Some(&tool.origin) && !known.contains(&tool.name)
    };
    let control = &found.outcome;
    let mut outcomes = vec![control.clone()];
    let leads_somewhere =
        control.landing.is_some() || control.new_tools.iter().any(|tool| is_new(tool, known));
    let switches = words(&subject.tool.name).iter().any(|word| listed(SWITCHING, word));
    if let Some(maker) = subject.maker(clues, seed).filter(|_| leads_somewhere || switches) {
        let is_id = |path: &str| found.references.iter().any(|reference| reference.path == path);
        for variant in maker.alternatives(&control.input, MAX_DESTINATIONS) {
            if is_id(&variant.path) || runner.is_late() {
                continue;
            }
            let outcome = runner.call(subject.calling(found), &variant.input, Need::Tidy).await;
            outcomes.extend(VerifyError::unless_fatal(outcome)?.ok().filter(Outcome::is_accepted));
        }
    }

    let mut routes = Vec::new();
    for outcome in outcomes {
        let new_tools = outcome.new_tools.iter().filter(|tool| is_new(tool, known));
        let tools: Vec<String> = new_tools.map(|tool| tool.name.clone()).collect();
        if tools.is_empty() {
            continue;
        }
        known.extend(tools.clone());
        let mut clues = Clues::default();
        let said = if outcome.wrote() { Vec::new() } else { outcome.reply_parts() };
        for part in said.iter().chain([&outcome.input]) {
            clues.read(&subject.tool.name, part);
        }
        let call = subject.step.with_input(outcome.trail.template.unwrap_or(outcome.input));
        let steps = [found.setup.as_slice(), &[call]].concat();
        routes.push(Opening { steps, tools, clues });
    }
    Ok(routes)
}
