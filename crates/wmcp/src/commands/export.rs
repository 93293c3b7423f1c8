//! `wmcp audit --export`.

use std::path::Path;

use wmcp_project::{files, scenarios, target};
use wmcp_types::AuditReport;
use wmcp_types::text::counted;
use wmcp_verify::scenario::{regressions, to_evals, to_scenario};

use crate::error::CliError;
use crate::output;

/// Fails before the audit starts, on a name that says no format.
pub fn check(path: &Path) -> Result<(), CliError> {
    match files::extension(path).as_str() {
        "json" | "yaml" | "yml" => Ok(()),
        _ => Err(CliError::malformed(
            format!("--export {}", path.display()),
            "its format is unknown",
            "Name it like tests.yaml or evals.json",
        )),
    }
}

/// A file that is there already is kept beside the new one, since a person may have written it.
pub fn write(path: &Path, report: &AuditReport, user: Option<&str>) -> Result<(), CliError> {
    let mut cases = regressions(report);
    let (count, text) = if files::extension(path) == "json" {
        // An eval file has no place for a target.
        let first = cases.first().map(|case| case.target.clone());
        cases.retain(|case| Some(&case.target) == first.as_ref());
        let evals = to_evals(&cases);
        (evals.as_array().map_or(0, Vec::len), format!("{}\n", wmcp_report::json(&evals)))
    } else {
        for case in &mut cases {
            case.target = target::seen_from(path, &case.target);
        }
        (cases.len(), scenarios::to_text(to_scenario(&cases), user))
    };
    if count == 0 {
        output::warn(&format!("no finding comes from a call, so {} was not written", path.display()));
        return Ok(());
    }
    let kept = files::back_up(path, &text)?.map(|old| format!("; what was there is now {}", old.display()));
    files::write(path, &text)?;
    output::note(&format!(
        "wrote {} to {}{}\n",
        counted(count, "regression case"),
        path.display(),
        kept.unwrap_or_default()
    ));
    Ok(())
}
