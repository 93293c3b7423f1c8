//! Proves a custom tool by running its fixtures, and tells its library how each call went.

use std::time::Duration;

use serde_json::Value;
use wmcp_browser::{BrowserError, LiveTool, Page};
use wmcp_judge::claim::Convention;
pub use wmcp_judge::custom::suggests_rot;
use wmcp_judge::custom::{Disproof, disproof, failure_of, warnings};
use wmcp_judge::observer::{IgnoredNoise, Noise};
use wmcp_judge::outcome::{Context, Outcome};
use wmcp_types::{Authorship, CallResult, Reply, Spec};

use crate::trial::{Trial, TrialOptions};

/// What suggests that a page is signed out. A tool that fails there has not rotted.
pub async fn sign_of_sign_out(page: &Page, spec: &Spec) -> Option<String> {
    crate::trial::login::sign_of_no_session(page, spec.url.as_deref()).await
}

/// Passes the end of a call on to the library, if the tool is a custom one.
pub async fn report_call(page: &Page, live: &LiveTool, input: &Value, reply: &Reply) {
    let Some(library) = live.tool.authorship.and_then(|_| page.custom_tools().source()) else { return };
    if failure_of(input, reply).is_some()
        && let Some((spec, _)) =
            library.saved(&live.origin).into_iter().find(|(spec, _)| spec.name == live.tool.name)
        && let Some(sign) = Box::pin(sign_of_sign_out(page, &spec)).await
    {
        library.failed_signed_out(&live.origin, &live.tool.name, reply, &sign);
    } else {
        library.called(&live.origin, &live.tool.name, input, reply);
    }
}

pub struct Prover<'a> {
    pub page: &'a Page,
    pub timeout: Duration,
    pub convention: &'a Convention,
    pub ignored: &'a IgnoredNoise,
}

#[derive(Debug, Default)]
pub struct Proving {
    pub calls: Vec<CallResult>,
    /// Why the last call disproves the tool, if it does.
    pub failure: Option<String>,
    /// The failure is only that nothing changed.
    pub was_idle: bool,
    pub warnings: Vec<String>,
}

impl Prover<'_> {
    /// Registers the tool and runs its fixtures in order, up to the first that fails. The tool stays on the page.
    pub async fn prove(&self, origin: &str, spec: &Spec, body: &str) -> Result<Proving, BrowserError> {
        Ok(self.prove_with_cause(origin, spec, body).await?.0)
    }

    /// The same, with the cause of a failure as a value.
    pub async fn prove_with_cause(
        &self,
        origin: &str,
        spec: &Spec,
        body: &str,
    ) -> Result<(Proving, Option<Disproof>), BrowserError> {
        let page = self.page;
        let mut document = page.document();
        let mut live = page.custom_tools().add(origin, spec, body).await?;
        let mut noise = Noise::new(self.ignored.clone());
        if !spec.fixtures().is_empty() {
            noise.learn(&page.idle().await?);
        }
        let context = Context { noise: &noise, convention: self.convention, accepted: None };
        let mut proving = Proving::default();
        for (number, input) in (1..).zip(spec.fixtures().iter()) {
            if document != page.document() {
                document = page.document();
                live = page.custom_tools().add(origin, spec, body).await?;
            }
            live.tool.authorship = Some(Authorship { strict: spec.strict, ..Authorship::default() });
            let recording = Trial::run(page, &live, input, TrialOptions::new(self.timeout)).await?;
            let outcome = Outcome::of(recording, context);
            for warning in warnings(&outcome, spec) {
                proving.warnings.push(format!("fixture {number} {warning}"));
            }
            proving.calls.push(outcome.result());
            if let Some(disproof) = disproof(&outcome) {
                proving.was_idle = matches!(disproof, Disproof::Idle(_));
                proving.failure = Some(format!("fixture {number} {disproof}"));
                return Ok((proving, Some(disproof)));
            }
        }
        Ok((proving, None))
    }
}
