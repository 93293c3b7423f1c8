//! `wmcp register`, `wmcp unregister` and `wmcp trust`. They take agent-webmcp's flags.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use wmcp_project::files;
use wmcp_relay::Draft;
use wmcp_relay::pages::{Action, Handle};
use wmcp_report::terminal;
use wmcp_types::text::escape_hidden;
use wmcp_types::{Outcome, Registration};

use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct RegisterArgs {
    /// From `wmcp open`
    pub handle: String,
    /// JSON or @FILE: name, description, inputSchema; optionally fixtureInput, annotations, strict, consequential
    pub spec: String,
    /// A JavaScript function, or @FILE
    pub body: String,
    /// Agree that the fixture runs on the page, and the body on every later visit to its origin
    #[arg(long, required = true)]
    pub yes: bool,
}

#[derive(Debug, Args)]
pub struct UnregisterArgs {
    /// From `wmcp open`
    pub handle: String,
    pub name: String,
    /// Delete its saved files too
    #[arg(long)]
    pub delete: bool,
    /// Agree to it
    #[arg(long, required = true)]
    pub yes: bool,
}

#[derive(Debug, Args)]
pub struct TrustArgs {
    /// A folder of the project
    #[arg(default_value = ".")]
    pub folder: PathBuf,
    /// Take the trust back
    #[arg(long)]
    pub revoke: bool,
}

pub async fn register(args: &RegisterArgs, common: &Common) -> Result<Outcome, CliError> {
    if let Some(path) = [&args.spec, &args.body].into_iter().find(|text| Path::new(text).is_file()) {
        return Err(CliError::malformed(format!("`{path}`"), "it is a file's name", "Put @ before it"));
    }
    let draft =
        Draft::read(files::read_json_argument(&args.spec, "the spec")?, files::read_argument(&args.body)?)?;
    let handle = Handle::required(&args.handle, setup::options(common).terms())?;
    let name = draft.spec.name.clone();
    let unproven = if draft.spec.is_consequential() { "is consequential" } else { "has no fixtureInput" };
    let registration: Registration = handle.ask(Action::Register(Box::new(draft))).await?;
    let mut data = json!(registration);
    data["handle"] = json!(handle.name);
    output::print_either(output::wants_json(common), &data, &terminal::registration(&name, &registration));
    match &registration.error {
        Some(cause) => output::complain(&format!("{name} was not saved: {cause}")),
        None if !registration.proven => {
            output::warn(&format!("{name} is saved but unproven, since it {unproven}"))
        }
        None => {}
    }
    for warning in &registration.warnings {
        output::warn(warning);
    }
    Ok(if registration.persisted { Outcome::Passed } else { Outcome::Failed })
}

pub async fn unregister(args: &UnregisterArgs, common: &Common) -> Result<Outcome, CliError> {
    let handle = Handle::required(&args.handle, setup::options(common).terms())?;
    handle.ask::<()>(Action::Unregister { name: args.name.clone(), delete: args.delete }).await?;
    let rest =
        if args.delete { "and deleted it" } else { "only. It stays saved; --delete removes it for good" };
    let text = format!("Took {} off this page {rest}.\n", escape_hidden(&args.name));
    output::print_either(
        output::wants_json(common),
        &json!({"unregistered": args.name, "handle": handle.name, "deleted": args.delete}),
        &text,
    );
    Ok(Outcome::Passed)
}

pub fn trust(args: &TrustArgs, common: &Common) -> Result<Outcome, CliError> {
    let revoke = args.revoke;
    let library = wmcp_store::library::trust(&args.folder, !revoke)?;
    let text = format!(
        "{} is {}.\n",
        escape_hidden(&library.to_string_lossy()),
        if revoke { "no longer used" } else { "trusted: its tools are used, and new ones are saved there" }
    );
    output::print_either(common.json, &json!({"library": library, "trusted": !revoke}), &text);
    Ok(Outcome::Passed)
}
