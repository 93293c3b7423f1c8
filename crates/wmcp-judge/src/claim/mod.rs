//! Reads what a reply says about its call: from the site's convention, then its structure, then its
//! likeness to an accepted reply, then its prose. When in doubt, the claim is unclear.

mod convention;
mod english;
mod languages;
mod likeness;
mod prose;
mod structure;
mod wrappers;

use serde_json::Value;
use wmcp_types::{Claim, ClaimBasis, Reply, Status, Tool};

pub use self::convention::{Convention, Marker};
pub(crate) use self::likeness::{own_words, same_wording};
use self::prose::Sense;
use self::wrappers::unwrap;
pub use self::wrappers::unwrapped_texts;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    pub claim: Claim,
    pub basis: ClaimBasis,
}

const NOTHING: Reading = Reading { claim: Claim::Unclear, basis: ClaimBasis::Nothing };

/// The call that a reply answers.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub tool: &'a Tool,
    pub input: &'a Value,
    pub convention: &'a Convention,
    /// An input that the tool accepted, and its reply.
    pub accepted: Option<(&'a Value, &'a Reply)>,
}

impl Question<'_> {
    /// Such a tool's reply is data, in which "failed" or "no results" is an answer like any other.
    fn only_reads(&self) -> bool {
        wmcp_schema::verbs::may_only_read(self.tool)
    }
}

/// What the wrappers of an output hold: MCP content, or JSON in text.
pub fn unwrapped(output: &Value) -> Vec<Value> {
    unwrap(output).parts
}

/// What a text on the page would claim if it were a reply, by its prose alone.
pub(crate) fn read_prose(text: &str, input: &Value) -> Claim {
    match prose::read(
        text,
        Question { tool: &Tool::default(), input, convention: &Convention::default(), accepted: None },
    ) {
        Sense::Success => Claim::Success,
        Sense::Refusal => Claim::Refusal,
        _ => Claim::Unclear,
    }
}

pub fn read_claim(reply: &Reply, question: Question<'_>) -> Reading {
    let refusal = Reading { claim: Claim::Refusal, basis: ClaimBasis::Structure };
    let said = match reply.status {
        Status::Threw if !reply.unanswered => return refusal,
        Status::Completed if reply.dropped_bytes.is_none() => read_output(&reply.output, question),
        Status::Navigated => wrappers::linked_message(&reply.output)
            .map_or(NOTHING, |message| read_message(&message, question)),
        _ => return NOTHING,
    };
    let failed = reply
        .navigation
        .as_ref()
        .and_then(|navigation| navigation.http_status)
        .is_some_and(|status| status >= 400);
    match (failed, reply.status, said.claim) {
        (false, ..) => said,
        (true, Status::Completed, Claim::Success) => {
            Reading { claim: Claim::Unclear, basis: ClaimBasis::Structure }
        }
        (true, ..) => refusal,
    }
}

/// The message of an output that refuses by its structure or by the site's convention. Prose alone never does.
pub fn structural_refusal(output: &Value, question: Question<'_>) -> Option<String> {
    let body = unwrap(output);
    // "Error: no such tea" refuses, and "Error handling in Rust" may be a title.
    let is_prose = |part: &Value| {
        part.as_str().is_some_and(|text| !wmcp_schema::regex!(r"^\W*\w+\s*[:!]").is_match(text))
    };
    // A bare `false` may answer a question.
    let only_prose = !body.is_error && body.parts.iter().all(|part| is_prose(part) || part.is_boolean());
    let claim = question
        .convention
        .read(output, &body)
        .or_else(|| structure::read(&body, question).filter(|_| !only_prose));
    let error = || {
        let error = body
            .parts
            .iter()
            .find_map(|part| part.get("error").filter(|error| error.is_string() || error.is_object()))?;
        Some(wmcp_types::json::plain(error.get("message").unwrap_or(error)))
    };
    (claim == Some(Claim::Refusal))
        .then(|| body.message(question).or_else(error).unwrap_or("the tool refused the call".into()))
}

/// The next page would show its JSON-LD to anyone, so data there is no sign of success.
fn read_message(message: &Value, question: Question<'_>) -> Reading {
    Some(read_output(message, question))
        .filter(|reading| reading.basis != ClaimBasis::BareData)
        .unwrap_or(NOTHING)
}

fn read_output(output: &Value, question: Question<'_>) -> Reading {
    let reading = |claim, basis| Reading { claim, basis };
    let body = unwrap(output);
    if let Some(claim) = question.convention.read(output, &body) {
        return reading(claim, ClaimBasis::Convention);
    }
    let structural = structure::read(&body, question);
    let turns_flag = |(_, accepted): (_, &Reply)| likeness::turns_flag(&body, &unwrap(&accepted.output));
    if structural.is_none_or(|claim| claim == Claim::Unclear) && question.accepted.is_some_and(turns_flag) {
        return reading(Claim::Refusal, ClaimBasis::Likeness);
    }
    if let Some(claim) = structural {
        return reading(claim, ClaimBasis::Structure);
    }
    let (message, has_data) = (body.message(question), body.has_data(question));
    if message.is_none() && !has_data {
        return NOTHING;
    }
    let sense = message.as_deref().map_or(Sense::Unknown, |message| prose::read(message, question));
    let alike = question
        .accepted
        .and_then(|(input, reply)| likeness::compare(&body, question, &unwrap(&reply.output), input));
    match (alike, sense) {
        // Replies that differ only in a number or a quoted value can still differ in sense.
        (Some(true), Sense::Refusal)
            if question.accepted.is_some_and(|accepted| !reads_as_refusal(accepted, question)) =>
        {
            reading(Claim::Unclear, ClaimBasis::Likeness)
        }
        (Some(true), _) => reading(Claim::Success, ClaimBasis::Likeness),
        (_, Sense::Success) => reading(Claim::Success, ClaimBasis::Prose),
        (_, Sense::Refusal) => reading(Claim::Refusal, ClaimBasis::Prose),
        (_, Sense::Undecided) => reading(Claim::Unclear, ClaimBasis::Prose),
        (Some(false), _) => reading(Claim::Unclear, ClaimBasis::Likeness),
        (None, Sense::Data) => reading(Claim::Success, ClaimBasis::BareData),
        (None, Sense::Unknown) if has_data || body.denies_error => {
            reading(Claim::Success, ClaimBasis::BareData)
        }
        (None, Sense::Unknown) => reading(Claim::Unclear, ClaimBasis::Prose),
    }
}

fn reads_as_refusal((input, reply): (&Value, &Reply), question: Question<'_>) -> bool {
    let question = Question { input, accepted: None, ..question };
    unwrap(&reply.output)
        .message(question)
        .is_some_and(|message| prose::read(&message, question) == Sense::Refusal)
}
