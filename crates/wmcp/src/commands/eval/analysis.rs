//! `wmcp eval compare` and `wmcp eval analyze`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use wmcp_evals::analyze;
use wmcp_evals::compare::{self, Rates};
use wmcp_project::files;
use wmcp_report::terminal;
use wmcp_types::Outcome;
use wmcp_types::text::escape_hidden;

use crate::error::CliError;
use crate::flags::{Asking, Common};
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct CompareArgs {
    #[arg(value_name = "A.json")]
    pub before: PathBuf,
    #[arg(value_name = "B.json")]
    pub after: PathBuf,
}

#[derive(Debug, Args)]
pub struct AnalyzeArgs {
    /// A JSON report. An HTML one stands for the JSON beside it
    pub report: PathBuf,
    /// [default: WMCP_MODEL]
    #[arg(long, short, alias = "analyzer-model", help_heading = "Model")]
    pub model: Option<String>,
    #[command(flatten)]
    pub asking: Asking,
    /// Where the analysis is saved
    #[arg(long, short, default_value = ".evals", value_name = "DIR")]
    pub output_dir: PathBuf,
    /// Open it afterwards
    #[arg(long, alias = "open-analysis")]
    pub open: bool,
}

fn not_a_report(path: &Path) -> impl Fn(wmcp_evals::BadCase) -> CliError {
    move |error| CliError::malformed(files::name_of(path), error.problem, "Save one with --report FILE.json")
}

pub fn compare(CompareArgs { before, after }: &CompareArgs, common: &Common) -> Result<Outcome, CliError> {
    let read = |path: &Path| Rates::read(&files::read_json(path)?).map_err(not_a_report(path));
    let compared = compare::compare(&read(before)?, &read(after)?);
    output::print_either(common.json, &compared, &terminal::comparison(&compared));
    Ok(compared.outcome())
}

pub async fn analyze(args: &AnalyzeArgs, common: &Common) -> Result<Outcome, CliError> {
    let path = if files::extension(&args.report) == "html" {
        args.report.with_extension("json")
    } else {
        args.report.clone()
    };
    let analysis = Analysis {
        name: &path,
        model: args.model.as_ref(),
        asking: &args.asking,
        folder: &args.output_dir,
        open: args.open,
    };
    let (file, text) = analysis.write(&files::read_json(&path)?).await?.unzip();
    let lines: String =
        text.iter().flat_map(|text| text.lines()).map(|line| escape_hidden(line) + "\n").collect();
    output::print_either(common.json, &json!({"file": file, "analysis": text}), &lines);
    Ok(Outcome::Passed)
}

pub struct Analysis<'a> {
    /// Of the report.
    pub name: &'a Path,
    pub model: Option<&'a String>,
    pub asking: &'a Asking,
    pub folder: &'a Path,
    pub open: bool,
}

impl Analysis<'_> {
    /// The file and its text. `None` if no run failed.
    pub async fn write(&self, report: &Value) -> Result<Option<(PathBuf, String)>, CliError> {
        let failures = analyze::failures(report).map_err(not_a_report(self.name))?;
        if failures.is_empty() {
            output::note("No run that could be judged failed, so there is nothing to analyse.\n");
            return Ok(None);
        }
        let model = self.asking.models(setup::model_variables()?).open(self.model.map(String::as_str))?;
        let text = format!(
            "Written by {}, which may be wrong.\n\n{}\n",
            model.label(),
            analyze::analyze(&failures, &model).await?.trim()
        );
        let stem = self.name.file_stem().unwrap_or_default().display();
        let names = [format!("{stem}-analysis.md")]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}-analysis-{number}.md")));
        let path = names.map(|name| self.folder.join(name)).find(|path| !path.exists()).unwrap_or_default();
        files::write(&path, &text)?;
        output::note(&format!("The analysis is {}\n", path.display()));
        if self.open {
            output::open(&path.to_string_lossy());
        }
        Ok(Some((path, text)))
    }
}
