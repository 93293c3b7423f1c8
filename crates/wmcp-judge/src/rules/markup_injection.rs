use wmcp_types::{Rule, Severity};

use super::exercise::{Exercise, Exercised, Purpose, Ruling, Sample};

pub(super) static RULE: Rule = Rule {
    id: "markup-injection",
    severity: Severity::Error,
    summary: "Text from a tool's input became elements in the page. It is shown with an inert `<wmcp-marker>`.",
    why: "An agent passes on text from other pages and from mail. Whoever wrote that text can run scripts on your site.",
    fix: "Put input into the page with `textContent`, or escape it.",
    bad: "list.innerHTML += `<li>${note}</li>`;",
    good: r#"list.append(Object.assign(document.createElement("li"), { textContent: note }));"#,
};

/// Tells one field's marker from those that a server kept from other trials.
pub fn marker_for(tool: &str, path: &str) -> String {
    let sum = tool
        .bytes()
        .chain(path.bytes())
        .fold(0u16, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{sum:04x}")
}

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let became_element = |sample: &&Sample| {
        sample.outcome.observation.markers.contains(&marker_for(&exercised.tool.name, &sample.path))
    };
    let findings = exercise.samples(Purpose::Markup).filter(became_element).map(|sample| {
        exercised
            .finding(
                &RULE,
                &sample.outcome,
                format!("the text of {} became an element in the page", sample.path),
            )
            .at(&sample.path)
    });
    let has_text =
        wmcp_types::json::leaves(&exercise.control.input).iter().any(|(_, value)| value.is_string());
    let otherwise = match exercise.never_accepted() {
        _ if !has_text => Ruling::Moot,
        Some(ruling) => ruling,
        None if exercise.samples(Purpose::Markup).next().is_none() => {
            Ruling::Unmeasured("the trials with markup could not be run".into())
        }
        None => Ruling::Holds("the markup that was sent became no element".into()),
    };
    Ruling::broken_or(findings, otherwise)
}
