use wmcp_schema::regex;
use wmcp_types::json::leaves;
use wmcp_types::text::words;
use wmcp_types::{Code, Finding, Rule, Severity};

use super::exercise::{Exercise, Exercised, Repeated, Ruling};
use crate::outcome::intent;

pub(super) static RULE: Rule = Rule {
    id: "duplicate-effect",
    severity: Severity::Warning,
    summary: "The same call, made twice, acted twice. An error if the tool takes an idempotency key, and only a note for one that makes a record each time.",
    why: "An agent that misses a reply calls again. It cannot know that the first call went through.",
    fix: "Set a value instead of adding to it, or take a request id and answer a repeat with the first result.",
    bad: "execute(order) { orders.push(order); }",
    good: "execute(order) { if (!orders.some(({ requestId }) => requestId === order.requestId)) orders.push(order); }",
};

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let Repeated { calls, verdict, adds_again } = match &exercise.repeated {
        None => return exercise.never_accepted().unwrap_or(Ruling::Moot),
        Some(Err(reason)) => return Ruling::Unmeasured(reason.clone()),
        Some(Ok(repeated)) => repeated,
    };
    let key = leaves(&calls[0].input).into_iter().map(|(name, _)| name).find(|name| is_idempotency_key(name));
    let only_reads =
        wmcp_schema::verbs::only_reads(&exercised.tool.name) && !calls.iter().any(|call| call.wrote());
    match (verdict.code(), key) {
        (Code::DuplicateEffect, Some(key)) => {
            let message = format!("it takes the idempotency key {key}, yet {}", verdict.reason());
            Ruling::Broken(vec![Finding {
                severity: Severity::Error,
                ..exercised.checked_finding(&RULE, calls, message)
            }])
        }
        _ if only_reads || intent::steps(exercised.tool) => Ruling::Moot,
        (Code::DuplicateEffect, None) => {
            let tool = exercised.tool;
            let is_grave =
                tool.annotations.consequential_hint || wmcp_schema::verbs::risk(&tool.name).is_some();
            let is_create =
                intent::adds(tool) || (*adds_again && !intent::removes(tool) && !intent::sets(tool));
            let severity = if is_create && !is_grave { Severity::Info } else { RULE.severity };
            Ruling::Broken(vec![Finding {
                severity,
                ..exercised.checked_finding(&RULE, calls, verdict.reason())
            }])
        }
        (Code::Idempotent | Code::WrongEffect, _) => Ruling::Holds(verdict.reason()),
        _ if calls.iter().all(|call| call.changes().is_empty()) => Ruling::Moot,
        _ => Ruling::Unmeasured(verdict.reason_in_audit()),
    }
}

pub fn is_idempotency_key(name: &str) -> bool {
    regex!(r"idempoten|dedup|^nonce$|^(client )?(request|operation|mutation) (id|key|token)$|^client token$")
        .is_match(&words(name).join(" "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_is_known_by_its_name() {
        let names =
            ["idempotencyKey", "request_id", "clientMutationId", "orderId", "key", "supportRequestId"];
        assert_eq!(names.map(super::is_idempotency_key), [true, true, true, false, false, false]);
    }
}
