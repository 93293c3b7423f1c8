//! `wmcp login`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tokio::sync::oneshot;
use wmcp_project::by_hand::{Waiting, sign_in_by_hand};
use wmcp_project::login::{DEFAULT_USER, StateFile};
use wmcp_project::{ProjectError, Setup, SetupOptions, Target};
use wmcp_types::Outcome;

use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct LoginArgs {
    /// The page to sign in at [default: the first of `targets` in wmcp.toml]
    pub target: Option<String>,
    /// Where to save it [default: the user's `storage_state` in wmcp.toml, or .wmcp-auth/USER.json]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

pub async fn run(args: &LoginArgs, common: &Common) -> Result<Outcome, CliError> {
    // Neither the user nor the file need exist yet.
    let setup = Setup::read(SetupOptions { user: None, storage_state: None, ..setup::options(common) })?;
    let name = common.user.as_deref().unwrap_or(DEFAULT_USER);
    let configured = setup.config.users.get(name).and_then(|user| user.storage_state.clone());
    let named = args.output.clone().or(common.storage_state.clone());
    let path = named.or(configured.clone()).unwrap_or_else(|| StateFile::default_path(name));
    // A file that is no saved login is never replaced.
    let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
    let mut file = if has_content { StateFile::read(&path)? } else { StateFile::default() };

    let target = args.target.as_ref().or(setup.config.targets.first()).ok_or(ProjectError::NoTarget)?;
    let target = Target::open(target).await?;
    let on_open = || output::note("Sign in in the window. Then press Enter here, or close the window.\n");
    file.state = sign_in_by_hand(&target, &setup, Waiting { on_open, done: enter() }).await?;
    file.write(&path)?;

    let mut text = format!("saved the login in {}\n", path.display());
    if configured.as_ref() != Some(&path) {
        let table = if name == DEFAULT_USER { "login".into() } else { format!("users.{name}") };
        text +=
            &format!("\nTo use it, put this in wmcp.toml:\n\n[{table}]\nstorage_state = {}\n", json!(path));
    }
    output::print_either(common.json, &json!({"file": path, "user": name}), &text);
    Ok(Outcome::Passed)
}

/// The end of the input is no word from a person. The thread may wait for ever, and ends with the process.
async fn enter() {
    let (pressed, heard) = oneshot::channel();
    std::thread::spawn(move || pressed.send(std::io::stdin().lines().next().is_some()));
    if heard.await != Ok(true) {
        std::future::pending().await
    }
}
