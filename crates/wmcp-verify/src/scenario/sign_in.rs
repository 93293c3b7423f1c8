//! Signs in by taking steps on a page of its own, as a person would.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::Instant;
use wmcp_browser::{Browser, BrowserError, Context, Moment, Page, PageOptions, StorageState};
use wmcp_types::text::clip;

use super::action::{Action, Gesture};
use super::expect::POLL;
use super::template::Template;
use super::{BadFile, Document, Player, Stop, TestStep};
use crate::error::{LoginError, VerifyError};
use crate::template::{Name, placeholder};
use crate::trial::login::{describe, is_down, is_outage, place_of};
use crate::trial::{Captures, SignIn, SignedIn, Site, SiteOptions, web_address};

/// For an element of the form to appear, and for the form to go.
const PATIENCE: Duration = Duration::from_secs(5);
/// A server that is restarting gets this many tries, a pause apart.
const OUTAGE_TRIES: usize = 5;
const OUTAGE_PAUSE: Duration = Duration::from_millis(1500);
const QUOTED_ALERT: usize = 200;

/// The `steps` of a login. They are those of a test.
#[derive(Debug, Clone)]
pub struct SignInSteps {
    steps: Vec<TestStep>,
    variables: Vec<String>,
    /// What the page starts with, such as the cookie of a staging site.
    pub start: StorageState,
}

enum Failure {
    Refused(String),
    /// The server failed, or gave no answer.
    Outage(String),
    Other(VerifyError),
}

impl From<BrowserError> for Failure {
    fn from(error: BrowserError) -> Self {
        match error {
            _ if is_down(&error) => Self::Outage(error.to_string()),
            BrowserError::HttpStatus { .. } => Self::Refused(error.to_string()),
            other => Self::Other(other.into()),
        }
    }
}

impl SignInSteps {
    pub fn read(steps: &Value) -> Result<Self, BadFile> {
        let document = Document::from_json(&serde_json::json!({"steps": steps}).to_string())?;
        let texts = wmcp_types::json::leaves(steps).into_iter().filter_map(|(_, leaf)| leaf.as_str());
        let names = texts.flat_map(|text| placeholder().captures_iter(text)).filter_map(|found| found.get(1));
        let variables = names.filter_map(|name| match Name::read(name.as_str())? {
            Name::Variable(variable) => Some(variable.to_owned()),
            Name::Capture { .. } => None,
        });
        Ok(Self {
            steps: TestStep::read_all(&document.root().get("steps"), None)?,
            variables: variables.collect(),
            start: StorageState::default(),
        })
    }

    /// The names of the variables that they use.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Whether they begin at an address of their own, whatever the target.
    pub fn names_origin(&self) -> bool {
        self.first_address().is_some_and(|address| address.contains("://"))
    }

    fn first_address(&self) -> Option<&str> {
        match &self.steps.first()?.action {
            Action::Person(Gesture::Goto(address)) => address.0.as_str(),
            _ => None,
        }
    }

    async fn attempt(&self, browser: &Browser, site: &SiteOptions) -> Result<SignedIn, Failure> {
        let options =
            SiteOptions { login: None, reset: None, setup: Vec::new(), frugal: false, ..site.clone() };
        let page = PageOptions { signs_in: true, ..options.page_options(Arc::new(self.start.clone())) };
        let page = browser.new_page(page).await?;
        let signed_in = self.take(&Site::unvisited(browser, options, Context::Fresh), &page).await;
        page.close().await;
        signed_in
    }

    async fn take(&self, site: &Site<'_>, page: &Page) -> Result<SignedIn, Failure> {
        let patience = PATIENCE.max(site.options.wait_for_tools);
        let mut player = Player::new(site, page, patience, Captures::default());
        let steps = &self.steps[usize::from(self.first_address().is_some())..];
        let stopped =
            |stop: Stop| self.explain(page, format!("{}: {}", stop.failure.step, stop.failure.message));

        let first = match self.first_address() {
            Some(address) => player.text(&Template(address.into())).map_err(stopped)?,
            None => site.options.url.clone(),
        };
        match page.load(&web_address(&site.options.url, &first).unwrap_or(first)).await {
            // Some sites show their form with this status.
            Err(error) if error.is_barred() => {}
            loaded => loaded?,
        }
        let Some((last, earlier)) = steps.split_last() else { return finish(page, page.url()).await };
        // A dialog that a later step answers must not be dismissed, so the steps are played as one list.
        let has_dialog = steps.iter().any(|step| step.action.answers_dialog());
        let (earlier, last) =
            if has_dialog { (&[][..], steps) } else { (earlier, std::slice::from_ref(last)) };
        player.play(earlier).await.map_err(stopped)?;
        let (form, since) = (page.url(), page.timeline().now());
        player.play(last).await.map_err(stopped)?;

        let is_expected =
            last.iter().any(|step| step.expect.is_some() || !matches!(step.action, Action::Person(_)));
        if !is_expected && let Some(cause) = why_still_out(page, &form, since, patience).await {
            return Err(self.explain(page, cause));
        }
        finish(page, form).await
    }

    /// Even a variable that is too short to be hidden elsewhere stays out of this.
    fn explain(&self, page: &Page, mut cause: String) -> Failure {
        for name in &self.variables {
            let value = std::env::var(name).unwrap_or_default();
            if !value.is_empty() {
                cause = wmcp_types::text::replace_word(&cause, &value, &format!("${name}"));
            }
        }
        // A password that was refused must not be tried again, whatever else has failed.
        let answers = page.timeline().answers_since(page.timeline().arrival());
        if answers
            .iter()
            .rfind(|answer| answer.method != "GET")
            .map_or(answers.iter().any(is_outage), is_outage)
        {
            Failure::Outage(format!("{cause}. Check that the server is running"))
        } else {
            Failure::Refused(cause)
        }
    }
}

/// Waits for the form that was sent at `since` to go. One sign that it failed may have other causes, and two do not.
async fn why_still_out(page: &Page, form: &str, since: Moment, patience: Duration) -> Option<String> {
    let deadline = Instant::now() + patience;
    loop {
        let answers = page.timeline().answers_since(since);
        let refusal = answers
            .iter()
            .find(|answer| answer.method != "GET" && (answer.status >= Some(400) || answer.is_cut_off));
        let signs = [
            refusal.is_some(),
            page.dom().asks_for_password().await,
            place_of(&page.url()) == place_of(form),
        ];
        let has_failed = signs.into_iter().filter(|sign| *sign).count() > 1;
        let is_waiting =
            page.is_loading() || answers.iter().any(|answer| answer.status.is_none() && !answer.is_cut_off);
        let is_late = Instant::now() >= deadline;
        if has_failed && (is_late || refusal.is_some()) {
            let cause = refusal.map_or("the page still asks for a password".into(), describe);
            return Some(cause + &alert_of(page).await);
        }
        if is_late || !(has_failed || is_waiting) {
            return None;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// What the page tells the person, as the end of a sentence.
async fn alert_of(page: &Page) -> String {
    let alert = page.dom().matches("[role=alert]:not(:empty)", true).await.unwrap_or_default();
    let text = alert.text.filter(|text| !text.is_empty());
    text.map(|text| format!(", and the page says {:?}", clip(&text, QUOTED_ALERT))).unwrap_or_default()
}

async fn finish(page: &Page, form: String) -> Result<SignedIn, Failure> {
    // The page that a sign-in leads to may yet trade a code for a token, and need not exist.
    match page.await_start_up().await {
        Err(BrowserError::HttpStatus { .. }) => {}
        started => started?,
    }
    Ok(SignedIn { state: page.storage().current().await?, form })
}

impl SignIn for SignInSteps {
    fn perform<'a>(
        &'a self,
        browser: &'a Browser,
        site: &'a SiteOptions,
    ) -> BoxFuture<'a, Result<SignedIn, VerifyError>> {
        let mut tries_left = OUTAGE_TRIES;
        let perform = async move {
            loop {
                tries_left -= 1;
                match self.attempt(browser, site).await {
                    Ok(signed_in) => return Ok(signed_in),
                    Err(Failure::Refused(cause)) => return Err(LoginError::Refused(cause).into()),
                    Err(Failure::Outage(_)) if tries_left > 0 => tokio::time::sleep(OUTAGE_PAUSE).await,
                    Err(Failure::Outage(cause)) => return Err(LoginError::Outage(cause).into()),
                    Err(Failure::Other(error)) => return Err(error),
                }
            }
        };
        perform.boxed()
    }
}
