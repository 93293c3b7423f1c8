//! `wmcp call`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use wmcp_project::{ProjectError, Target, files};
use wmcp_report::terminal;
use wmcp_types::{CallResult, Listing, Outcome, Step};
use wmcp_verify::{Session, SessionOptions, VerifyError};

use super::list;
use crate::error::CliError;
use crate::flags::{Calling, Common};
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct CallArgs {
    /// The page
    pub target: String,
    /// The tool's name
    #[arg(required_unless_present = "batch")]
    pub tool: Option<String>,
    /// A JSON object, or @FILE (@- for standard input) [default: {}]
    #[arg(value_name = "JSON|@FILE")]
    pub input: Option<String>,
    /// Run the {"tool", "input"} lines of a file (- for standard input) in order, on one page
    #[arg(long, value_name = "FILE", conflicts_with = "tool")]
    pub batch: Option<PathBuf>,
    #[command(flatten)]
    pub calling: Calling,
}

pub async fn run(args: &CallArgs, common: &Common) -> Result<Outcome, CliError> {
    let steps = steps(args, common)?;
    let setup = setup::read(common)?;
    let calling = args.calling.options();
    if let Some(handle) = setup.handle(&args.target, calling) {
        let listing = list::of_open_page(&handle, &setup).await?;
        let call = async |step: &Step, _| Ok(handle.call(step).await?);
        return Ok(call_all(&listing, &steps, args, common, call).await?);
    }
    let target = Target::open(&args.target).await?;
    let site = setup.site_options_for_call(&target, calling)?;
    let options = SessionOptions { accept_dialogs: calling.accept_dialogs, lasting: false };
    let work = async |session: &mut Session<'_>| {
        let listing = list::announced(session.listing(), Some(&target), &setup);
        let call = async |step: &Step, is_last| Ok(session.call_unparsed(step, is_last).await?);
        call_all(&listing, &steps, args, common, call).await
    };
    Ok(setup.with_session(&target, site, options, work).await?)
}

/// `call` is told whether a step is the last.
async fn call_all(
    listing: &Listing,
    steps: &[Step],
    args: &CallArgs,
    common: &Common,
    mut call: impl AsyncFnMut(&Step, bool) -> Result<CallResult, ProjectError>,
) -> Result<Outcome, ProjectError> {
    if listing.tools.is_empty() && !steps[0].moves() {
        return Err(VerifyError::NoSuchTool { name: steps[0].tool.clone(), known: Vec::new() }.into());
    }
    if args.batch.is_some() {
        return batch(call, steps, common.json).await;
    }
    let result = call(&steps[0], true).await?;
    Ok(show(&steps[0], result, common.json.then_some(output::print_json)))
}

/// Never empty.
fn steps(args: &CallArgs, common: &Common) -> Result<Vec<Step>, CliError> {
    let steps = match &args.batch {
        Some(path) if path == Path::new("-") && common.setup == args.batch => {
            let problem = "--setup reads standard input too";
            return Err(CliError::malformed("--batch", problem, "Name a file for one of them"));
        }
        Some(path) => Some(files::read_steps(path)?).filter(|steps| !steps.is_empty()).ok_or_else(|| {
            CliError::malformed(
                files::name_of(path),
                "it holds no calls",
                r#"Each line is like {"tool": "name", "input": {}}"#,
            )
        })?,
        None => vec![Step::new(
            args.tool.clone().unwrap_or_default(),
            files::read_input_before(args.input.as_deref().unwrap_or("{}"), common.setup.as_deref())?,
        )],
    };
    let steps = wmcp_types::joined(steps.into_iter().map(Into::into));
    if let Some(idle) = steps.iter().find(|shown| !shown.step.calls()) {
        let problem = format!("no call follows the step to {}", idle.step.name());
        return Err(CliError::malformed("--batch", problem, "Give it a `tool`, or put it in --setup"));
    }
    Ok(steps
        .into_iter()
        .map(|shown| shown.step)
        .map(|step| Step {
            submit: step.submit || args.calling.submit,
            frame: step.frame.or(args.calling.frame.clone()),
            ..step
        })
        .collect())
}

/// A line that cannot be called still gets its line of output, and the rest go on.
async fn batch(
    mut call: impl AsyncFnMut(&Step, bool) -> Result<CallResult, ProjectError>,
    steps: &[Step],
    as_json: bool,
) -> Result<Outcome, ProjectError> {
    let mut outcome = Outcome::Passed;
    for (index, step) in steps.iter().enumerate() {
        outcome = outcome.max(match call(step, index + 1 == steps.len()).await {
            Ok(result) => show(step, result, as_json.then_some(output::print_json_line)),
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => {
                output::complain(&format!("call {}: {error}", index + 1));
                if as_json {
                    let message = error.to_string();
                    output::print_json_line(&json!({"status": null, "output": null, "error": message, "code": error.code(), "claim": "unclear", "effects": []}));
                }
                Outcome::CouldNotTell
            }
        });
        if output::check().is_err() {
            output::note(&format!("stopped after call {} of {}\n", index + 1, steps.len()));
            break;
        }
    }
    Ok(outcome)
}

fn show(step: &Step, result: CallResult, print_json: Option<impl Fn(&CallResult)>) -> Outcome {
    if let Some(number) = wmcp_types::json::first_long_number(&step.input) {
        output::warn(&format!(
            "{number} has more digits than a page's numbers hold, so the tool may have been given a rounded one"
        ));
    }
    let result = &CallResult { reply: result.reply.verbatim(), ..result };
    match print_json {
        Some(print) => print(result),
        None => output::print(&terminal::call(&step.tool, result)),
    }
    if result.passed() { Outcome::Passed } else { Outcome::Failed }
}
