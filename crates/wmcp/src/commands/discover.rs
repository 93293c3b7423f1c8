//! `wmcp discover`.

use clap::Args;
use serde_json::Value;
use wmcp_project::{CallOptions, Target};
use wmcp_relay::pages::Action;
use wmcp_types::Outcome;
use wmcp_verify::{Session, SessionOptions, SiteOptions};

use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct DiscoverArgs {
    /// The page
    pub target: String,
    /// Describe only the elements inside this CSS selector
    #[arg(long, alias = "selector", value_name = "SELECTOR")]
    pub scope: Option<String>,
}

pub async fn run(
    DiscoverArgs { target, scope }: &DiscoverArgs,
    common: &Common,
) -> Result<Outcome, CliError> {
    let setup = setup::read(common)?;
    let page: Value = match setup.handle(target, CallOptions::default()) {
        Some(handle) => handle.ask(Action::Discover(scope.clone())).await?,
        None => {
            let target = Target::open(target).await?;
            let site = SiteOptions { logged: true, ..setup.site_options_for_looking(&target)? };
            let discover = async |session: &mut Session<'_>| {
                Ok(serde_json::json!(session.page().custom_tools().discover(scope.as_deref()).await?))
            };
            let page = setup.with_session(&target, site, SessionOptions::default(), discover).await?;
            setup.secrets(&target).redact_report(page)
        }
    };
    output::print_either(common.json, &page, &wmcp_report::terminal::discovery(&page));
    Ok(Outcome::Passed)
}
