use wmcp_types::{Finding, Rule, Severity};

use super::registration::{FormWarning, Registration};

pub(super) static RULE: Rule = Rule {
    id: "form-issue",
    severity: Severity::Warning,
    summary: "Chromium warns about a form tool.",
    why: "A form without a name or description is no tool, and a field without them cannot be filled in by an agent.",
    fix: "Give the form `toolname` and `tooldescription`, and each field a `name` and a label or `toolparamdescription`.",
    bad: r#"<form toolname="join"><input required></form>"#,
    good: r#"<form toolname="join" tooldescription="Joins the list"><label>E-mail <input name="email" required></label></form>"#,
};

pub(super) fn check(page: &Registration<'_>) -> Vec<Finding> {
    let finding = |issue: &FormWarning<'_>| {
        let problem = match issue.kind {
            "MissingToolName" => "has no toolname, so it is no tool",
            "MissingToolDescription" => "has no tooldescription, so it is no tool",
            "ParameterMissingName" => "has no name, so an agent cannot fill it in",
            "RequiredParameterMissingName" => {
                "is required and has no name, so an agent can never submit the form"
            }
            "ParameterMissingTitleAndDescription" => "has no label and no toolparamdescription",
            other => other,
        };
        let tool = page.tools.iter().find(|tool| Some(tool.name.as_str()) == issue.tool);
        let source = tool.and_then(|tool| tool.source.clone());
        Finding {
            tool: issue.tool.map(str::to_owned),
            source,
            ..RULE.on_page(format!("{} {problem} ({})", issue.element, issue.kind))
        }
    };
    page.form_warnings.iter().map(finding).collect()
}
