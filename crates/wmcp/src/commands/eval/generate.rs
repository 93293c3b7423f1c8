//! `wmcp eval generate`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use wmcp_evals::batch::LivePage;
use wmcp_evals::generate::{Event, Generated, Generator};
use wmcp_project::files;
use wmcp_project::starter::Starter;
use wmcp_types::Outcome;
use wmcp_types::text::{counted, escape_hidden};
use wmcp_verify::audit::AuditOptions;

use crate::commands::audit::budget;
use crate::error::CliError;
use crate::flags::{Asking, Common, IsolationArg};
use crate::progress::Progress;
use crate::signals::interruption;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct GenerateArgs {
    /// The page. Its links are followed, as by `wmcp audit --crawl`
    #[arg(long, short, alias = "target", value_name = "TARGET")]
    pub url: String,
    /// Where the cases go. A file that is there is kept, as FILE.1.bak
    #[arg(long, short, default_value = "generated.evals.json", value_name = "FILE")]
    pub output: PathBuf,
    /// How many cases a tool gets
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=50))]
    pub per_tool: u16,
    /// Write cases only for this tool (repeatable). Others are still called, for the records that it needs
    #[arg(long = "tool", value_name = "NAME")]
    pub tools: Vec<String>,
    /// The model that words the requests [default: WMCP_MODEL]
    #[arg(long, short, help_heading = "Model")]
    pub model: Option<String>,
    #[command(flatten)]
    pub asking: Asking,
    /// End the audit by then, and go on with the sequences that it has found
    #[arg(long, value_name = "SECONDS", value_parser = budget)]
    pub audit_budget: Option<Duration>,
    /// Off loopback, call tools that are not read-only; and let non-GET requests leave loopback
    #[arg(long)]
    pub allow_writes: bool,
    /// Call tools marked consequentialHint
    #[arg(long)]
    pub allow_consequential: bool,
    /// When trials get a clean page
    #[arg(long, default_value = "auto")]
    pub isolation: IsolationArg,
    /// The same seed gives the same values
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

pub async fn run(args: &GenerateArgs, common: &Common) -> Result<Outcome, CliError> {
    let name = files::name_of(&args.output);
    if files::extension(&args.output) != "json" || args.output.is_dir() {
        return Err(CliError::malformed(name, "the cases are JSON", "Name a file that ends in .json"));
    }
    let model = args.asking.models(setup::model_variables()?).open(args.model.as_deref())?;
    let setup = setup::read(common)?;
    let audit = AuditOptions {
        examples: args.per_tool.into(),
        tools: args.tools.clone(),
        isolation: args.isolation.into(),
        allow_consequential: args.allow_consequential,
        seed: args.seed,
        deadline: args.audit_budget.map(|budget| Instant::now() + budget),
        ..Starter::audit_options(&setup, args.allow_writes)
    };
    let page = LivePage {
        target: &args.url,
        setup: &setup,
        isolation: audit.isolation,
        confirmed: audit.allow_consequential,
    };
    let progress = Progress::new();
    let listener = |event: Event<'_>| progress.of_generation(event);
    let generated = Generator { model: &model, audit: &audit, listener: &listener }
        .generate(&page, &interruption)
        .await?;
    drop(progress);

    let has_cases = !generated.cases.is_empty();
    if has_cases {
        let text = wmcp_report::json(&json!(generated.cases)) + "\n";
        if let Some(kept) = files::back_up(&args.output, &text)? {
            output::note(&format!("The earlier {name} is now {}\n", files::name_of(&kept)));
        }
        files::write(&args.output, &text)?;
    }
    let mut result = json!(generated);
    result["file"] = json!(has_cases.then_some(&name));
    result["cases"] = generated.cases.len().into();
    result["model"] = model.label().into();
    output::print_either(common.json, &result, &summary(&generated, &name));
    if let Some(loss) = &generated.loss {
        output::complain(&loss.to_string());
    }
    Ok(if has_cases && !generated.partial { Outcome::Passed } else { Outcome::CouldNotTell })
}

fn summary(generated: &Generated, file: &str) -> String {
    let mut text = String::new();
    for left in &generated.left_out {
        text += &(escape_hidden(&format!("No case for {}: {}", left.tool, left.reason)) + "\n");
    }
    if generated.cases.is_empty() {
        return text + "No case was written.\n";
    }
    let (cases, by_state) = (counted(generated.cases.len(), "model-written case"), generated.graded_by_state);
    let cut = if generated.partial { ", before it was cut short" } else { "" };
    text + &format!(
        "Wrote {cases} to {file}{cut}. A reader of the page grades {by_state}, and the call and its effects the rest.\nRead the requests before you rely on them.\n"
    )
}
