use wmcp_types::text::clip;
use wmcp_types::{Finding, Rule, Severity};

use super::registration::{Registration, Rejected};

pub(super) static RULE: Rule = Rule {
    id: "registration-failed",
    severity: Severity::Error,
    summary: "The browser rejected a call of `registerTool`.",
    why: "The page goes on as if nothing happened, and agents never see the tool.",
    fix: "Give each tool a unique name of ASCII letters, digits, `_`, `-` and `.`, and a description. Abort the old registration's signal before registering a name again.",
    bad: r#"registerTool({ name: "add to cart", description: "" })"#,
    good: r#"registerTool({ name: "add_to_cart", description: "Adds a product to the cart." }, { signal })"#,
};

pub(super) fn check(page: &Registration<'_>) -> Vec<Finding> {
    let finding = |rejection: &Rejected<'_>| Finding {
        tool: Some(clip(rejection.name, 200)),
        source: rejection.source.clone(),
        ..RULE.on_page(format!("registerTool was rejected: {}", clip(rejection.error, 300)))
    };
    let mut findings: Vec<Finding> = page.rejected.iter().map(finding).collect();
    findings.dedup();
    findings
}
