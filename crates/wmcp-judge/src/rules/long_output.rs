use wmcp_types::{Finding, Rule, Severity};

use super::probed::Probed;

pub(super) static RULE: Rule = Rule {
    id: "long-output",
    severity: Severity::Warning,
    summary: "A tool's reply to a valid input is over Chrome's budget of 1,500 characters.",
    why: "The whole reply goes into the model's context, and an agent may cut it.",
    fix: "Return the fields that the agent needs, and offer a limit or pages.",
    bad: "return allProducts;",
    good: "return { products: found.slice(0, 10).map(({ sku, name }) => ({ sku, name })), total: found.length };",
};

const BUDGET: usize = 1500;

pub(super) fn check(probed: &Probed<'_>) -> Vec<Finding> {
    let finding = |control: &wmcp_types::Control| {
        let reply = &control.result.reply;
        let length = probed.output_length;
        let message = match reply.dropped_bytes {
            Some(_) => reply.text(),
            None if length > BUDGET => format!("the reply has {length} characters; the budget is {BUDGET}"),
            None => return None,
        };
        Some(Finding { replay: Some(control.replay.clone()), ..RULE.on(probed.tool, message) })
    };
    probed.control.and_then(finding).into_iter().collect()
}
