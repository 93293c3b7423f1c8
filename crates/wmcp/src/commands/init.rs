//! `wmcp init`.

use std::path::Path;

use clap::Args;
use serde_json::json;
use wmcp_project::files;
use wmcp_project::starter::Starter;
use wmcp_types::Outcome;
use wmcp_types::text::escape_hidden;

use super::audit;
use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct InitArgs {
    /// The page
    pub target: String,
    /// Write files that exist too, and keep each old one as NAME.1.bak
    #[arg(long)]
    pub force: bool,
    /// Off loopback, call tools that are not read-only; and let non-GET requests leave loopback
    #[arg(long)]
    pub allow_writes: bool,
}

pub async fn run(args: &InitArgs, common: &Common) -> Result<Outcome, CliError> {
    let setup = setup::read(common)?;
    let options = Starter::audit_options(&setup, args.allow_writes);
    let audited = audit::with_progress(std::slice::from_ref(&args.target), 1, &options, &setup).await?;
    let starter = Starter::of(audited, &setup, &args.target)?;

    let mut kept = Vec::new();
    let mut written = Vec::new();
    for (name, text) in &starter.files {
        let path = Path::new(name);
        if path.exists() && !args.force {
            output::warn(&format!("{name} exists, and was left as it is; --force writes it"));
            kept.push(name);
        } else {
            files::back_up(path, text)?;
            files::write(path, text)?;
            written.push(name);
        }
    }
    let mut text: String = written.iter().map(|name| format!("wrote {name}\n")).collect();
    let has_settings = written.contains(&&starter.files[0].0);
    if let Some((path, login)) = starter.login.as_ref().filter(|_| has_settings) {
        files::back_up(path, "")?;
        login.write(path)?;
        text += &format!("wrote {}, which holds the login and which Git ignores\n", path.display());
    }
    if !starter.untested.is_empty() {
        let names = escape_hidden(&starter.untested.join(", "));
        text += &format!("These were not called, or accepted no input, and need a test of yours: {names}\n");
    }
    let target = escape_hidden(&starter.target);
    let flags = setup.login_flags(has_settings);
    text += &format!(
        "\nNext: wmcp audit{flags}, wmcp test{flags}, and wmcp eval smoke -u {target} -e evals.json{flags}\n"
    );
    let data = json!({"written": written, "kept": kept, "untested": starter.untested});
    output::print_either(common.json, &data, &text);
    Ok(Outcome::Passed)
}
