//! `wmcp explain`.

use clap::Args;
use serde_json::json;
use wmcp_report::terminal;
use wmcp_types::Outcome;

use crate::error::CliError;
use crate::flags::Common;
use crate::output;

#[derive(Debug, Args)]
pub struct ExplainArgs {
    /// A rule's id, such as schema-violation
    pub rule: Option<String>,
}

pub fn run(args: &ExplainArgs, common: &Common) -> Result<Outcome, CliError> {
    let rules = wmcp_judge::rules::all();
    let find = |id: &str| {
        let nearest = wmcp_schema::lint::nearest(id, rules.iter().map(|rule| rule.id));
        rules
            .iter()
            .find(|rule| rule.id == id)
            .ok_or_else(|| CliError::UnknownRule { id: id.into(), nearest })
    };
    match &args.rule {
        Some(id) => {
            let rule = find(id)?;
            output::print_either(common.json, rule, &terminal::rule(rule));
        }
        None => output::print_either(common.json, &json!({"rules": rules}), &terminal::rule_list(&rules)),
    }
    Ok(Outcome::Passed)
}
