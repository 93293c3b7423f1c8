use serde_json::json;
use wmcp_schema::regex;
use wmcp_types::text::words;
use wmcp_types::{Claim, ClaimBasis, Delivery, Rule, Severity, Tool};

use crate::outcome::{Outcome, intent};
use crate::sequence::{Fault, Ruling, says_more};

pub static RULE: Rule = Rule {
    id: "false-success",
    severity: Severity::Error,
    summary: "For some valid input, such as one `enum` member or an id that does not exist, a tool claims success and does nothing. A warning if only the page shows it. A delete that says that repeating it is fine is exempt.",
    why: "The agent has no way to find out, and goes on as if it were done.",
    fix: "Wait for the write, check that it found its record and was taken, and refuse if not.",
    bad: r#"execute(input) { save(input); return { ok: true }; }"#,
    good: r#"async execute(input) { return (await save(input)) ? { ok: true } : { ok: false, error: "no such issue" }; }"#,
};

/// The fault of a call that claims success though its server turned down all that it wrote.
pub fn of_rejection(call: &Outcome, path: &str) -> Option<Fault> {
    let write = call.writes().next()?;
    let is_rejected = call.writes().all(|write| write.delivery == Some(Delivery::Rejected));
    let status = write.after["status"].as_u64()?;
    // A limit or an outage may have met any input, and a change that is stored may be sent again later.
    let is_final = (400..500).contains(&status) && !matches!(status, 408 | 429) && !call.wrote();
    let is_repeat = matches!(status, 404 | 410) && allows_repeats(&call.tool);
    let value = call.input.pointer(path)?;
    let message = format!(
        "with {value} as {path} it claims success, but the server rejected {} (HTTP {status})",
        write.place
    );
    (claims_success(call) && is_rejected && is_final && !is_repeat)
        .then(|| Fault::new(&RULE, message, json!({"claim": "refusal"})).at(path))
}

/// `unknown` names a record that does not exist, and `real` is the same call on one that does.
/// `has_appeared` is whether a reader gives the unknown record afterwards, if one could be asked.
pub fn of_unknown_id(
    unknown: &Outcome,
    real: &Outcome,
    path: &str,
    has_appeared: Option<bool>,
) -> Ruling<Fault> {
    if unknown.is_refusal() {
        return Ruling::Holds("an id that does not exist is refused".into());
    }
    if has_appeared == Some(true) || allows_repeats(&unknown.tool) {
        return Ruling::Moot;
    }
    if !claims_success(unknown) || says_more(unknown, real, []) {
        return Ruling::Unmeasured(
            "its reply to an id that does not exist is no plain success or refusal".into(),
        );
    }
    if let Some(fault) = of_rejection(unknown, path) {
        return Ruling::Broken(fault);
    }
    let has_kept_it =
        unknown.state_changes().any(|edit| edit.holds_input && edit.is_data() && edit.after.is_some());
    if has_appeared.is_none() || has_kept_it {
        return Ruling::Unmeasured(
            "it accepts an id that does not exist, and no reading tool shows what it then does".into(),
        );
    }
    let message = format!("it claims success for a record that does not exist, as {path}");
    Ruling::Broken(Fault::new(&RULE, message, json!({"claim": "refusal"})).at(path))
}

fn claims_success(call: &Outcome) -> bool {
    call.reading.claim == Claim::Success && call.reading.basis != ClaimBasis::Nothing
}

/// Only its description can say so. One that goes on after its first clause, and is not English, may be saying it.
pub fn allows_repeats(tool: &Tool) -> bool {
    let text = tool.description.to_lowercase();
    let says_so = regex!(
        r"idempot|no-?op|already|again|twice|repeat|retr(y|ied)|\bsafe|harmless|if (it|they|one|any|present|there)|not exist|n't exist|non-?existent|unknown|missing|regardless|ignored"
    );
    let is_english = words(&text)
        .iter()
        .any(|word| matches!(word.as_str(), "the" | "it" | "its" | "and" | "be" | "cannot"));
    let goes_on = regex!(r"[.;,(。；，（]\s*\w").is_match(&text);
    let deletes = intent::speaks_of_deleting(&format!("{} {text}", tool.name)) || intent::removes(tool);
    deletes && (says_so.is_match(&text) && is_about_absence(&text, tool) || (goes_on && !is_english))
}

/// "Closing it again changes nothing" speaks of a record that is there.
fn is_about_absence(text: &str, tool: &Tool) -> bool {
    intent::speaks_of_deleting(&tool.name)
        || intent::speaks_of_deleting(text)
        || regex!(r"exist|unknown|missing").is_match(text)
}
