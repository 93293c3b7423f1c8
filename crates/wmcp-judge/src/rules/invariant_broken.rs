use wmcp_types::{Rule, Severity};

pub static RULE: Rule = Rule {
    id: "invariant-broken",
    severity: Severity::Error,
    summary: "An entry of `[[invariants]]` in wmcp.toml held on a clean page, and failed after some valid calls.",
    why: "You have said that this must always be true, and an agent can make it false.",
    fix: "Refuse the call that breaks it, or keep the values that depend on each other in step.",
    bad: "close(id) { project.open -= 1; }",
    good: "close(id) { if (find(id).isOpen) project.open -= 1; }",
};
