//! Custom tools: puts the library's on pages, and lets one into the library only once it is proved.

use std::sync::Mutex;

use serde_json::Value;
use wmcp_browser::{CustomTools, Page};
use wmcp_judge::custom::{Disproof, Idleness, failure_of, suggests_rot};
use wmcp_schema::Schema;
use wmcp_store::library::{Library, Marks, Saved, check_body, read_spec};
use wmcp_types::{Authorship, CallResult, Registration, Reply, Reproof, Skipped, Spec, Standing, Status};
use wmcp_verify::custom::{Prover, Proving, sign_of_sign_out};

use crate::RelayError;
use crate::results::SavedTool;
use crate::sync::lock;
use crate::text::without_credentials;

const KEPT_FAILURE: usize = 2000;
const KNOWN_FIELDS: [&str; 8] =
    ["name", "title", "description", "inputSchema", "annotations", "fixtureInput", "strict", "consequential"];

#[derive(Debug)]
pub struct Workshop {
    library: Mutex<Library>,
    marks: Marks,
    /// Whether a failed call marks its tool. An audit makes calls fail on purpose.
    marking: bool,
}

/// A tool that is fit to be tried on a page.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Draft {
    pub spec: Spec,
    pub body: String,
}

impl Draft {
    pub fn read(spec: Value, body: String) -> Result<Self, RelayError> {
        let spec = read_spec(spec)?;
        check_body(&body)?;
        // A misspelt `consequential` or `fixtureInput` would change what is run.
        if let Some((given, meant)) = spec.more.keys().find_map(|field| {
            Some((field, wmcp_schema::lint::nearest(field, KNOWN_FIELDS).filter(|known| known != field)?))
        }) {
            return Err(RelayError::Arguments(format!(
                "the spec has an unknown field `{given}`. Did you mean `{meant}`?"
            )));
        }
        let schema =
            Schema::compile(&spec.input_schema).map_err(|error| RelayError::Arguments(error.to_string()))?;
        match schema.defects().iter().find(|defect| defect.is_invalid) {
            Some(defect) => Err(RelayError::Arguments(format!(
                "the inputSchema has a bad `{}` at `{}`: {}",
                defect.keyword, defect.path, defect.problem
            ))),
            None => Ok(Self { spec, body }),
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The address for a file that may be committed: with no password, and no query if that has a secret.
fn shareable(address: &str) -> Option<String> {
    let mut secrets = wmcp_verify::Secrets::default();
    secrets.add_url(address);
    let has_secret = secrets.redact(address) != address;
    without_credentials(if has_secret { wmcp_types::net::without_query(address) } else { address })
}

impl CustomTools for Workshop {
    fn saved(&self, origin: &str) -> Vec<(Spec, String)> {
        self.library().tools(origin).0.into_iter().map(|saved| (saved.spec, saved.body)).collect()
    }

    fn describe(&self, origin: &str, name: &str) -> Option<(Authorship, String)> {
        let saved = self.library().tool(origin, name)?;
        let (Spec { strict, created_at, .. }, last_verified) = (saved.spec.clone(), saved.proved_at());
        let age_ms = created_at.map(|created| now().saturating_sub(created));
        let authorship = Authorship {
            authored: true,
            proven: last_verified.is_some(),
            stale_suspect: self.marks.has(&saved),
            strict,
            created_at,
            last_verified,
            age_ms,
        };
        Some((authorship, saved.folder.join("body.js").display().to_string()))
    }

    fn called(&self, origin: &str, name: &str, input: &Value, reply: &Reply) {
        let Some(saved) = self.library().tool(origin, name).filter(|_| self.marking) else { return };
        match failure_of(input, reply) {
            Some(failure) => {
                self.note_failure(&saved, &failure);
                if suggests_rot(&saved.spec, input, reply) {
                    // The caller hears of the failure itself, whether or not it can be noted.
                    let _ = self.marks.set(&saved);
                }
            }
            None if reply.status == Status::Completed => self.marks.clear(&saved),
            None => {}
        }
    }

    fn failed_signed_out(&self, origin: &str, name: &str, reply: &Reply, sign: &str) {
        if let Some(saved) = self.library().tool(origin, name).filter(|_| self.marking) {
            self.note_failure(&saved, &format!("{}: {}", signed_out(sign), reply.text()));
        }
    }
}

fn signed_out(sign: &str) -> String {
    format!("the page seems to be signed out ({sign})")
}

impl Workshop {
    pub fn new(library: Library, marks: Marks, marking: bool) -> Self {
        Self { library: Mutex::new(library), marks, marking }
    }

    pub fn library(&self) -> Library {
        lock(&self.library).clone()
    }

    pub fn switch_to(&self, library: Library) {
        *lock(&self.library) = library;
    }

    fn note_failure(&self, saved: &Saved, failure: &str) {
        let failure = wmcp_verify::Secrets::default().redact(failure);
        let _ = self.marks.note_failure(saved, &wmcp_types::text::clip(&failure, KEPT_FAILURE));
    }

    pub(crate) fn read(&self, saved: Saved) -> SavedTool {
        SavedTool {
            proven: saved.proved_at().is_some(),
            stale_suspect: self.marks.has(&saved),
            last_failure: self.marks.last_failure(&saved),
            spec: saved.spec,
            body: saved.body,
        }
    }

    /// The saved tools of the page's origin that are on it, and those that are not.
    pub fn applied(&self, page: &Page) -> (Vec<String>, Vec<Skipped>) {
        let (saved, mut skipped) = self.library().tools(&page.origin());
        let (live, mut applied) = (page.tools(), Vec::new());
        for name in saved.into_iter().map(|saved| saved.spec.name) {
            match live.iter().find(|live| live.in_main_frame && live.tool.name == name) {
                Some(live) if live.tool.authorship.is_some() => applied.push(name),
                Some(_) => skipped.push(Skipped { name, reason: "the page has a tool of its own by that name".into() }),
                None => skipped.push(Skipped { name, reason: "it is not on the page: it was unregistered, or the page refused it, or its body does not compile (`wmcp reprove` says where)".into() }),
            }
        }
        (applied, skipped)
    }

    /// Proves the draft on the page and saves it. If the proof fails, the page and the library keep the tool that they had.
    pub async fn register(&self, prover: &Prover<'_>, draft: &Draft) -> Result<Registration, RelayError> {
        self.register_until(prover, draft, std::future::pending()).await
    }

    /// The same, but if `stop` returns first, the fixture is cancelled and nothing is saved.
    pub async fn register_until(
        &self,
        prover: &Prover<'_>,
        Draft { spec, body }: &Draft,
        stop: impl Future<Output = ()>,
    ) -> Result<Registration, RelayError> {
        let (page, library) = (prover.page, self.library());
        let (origin, url) = (page.origin(), page.url());
        if !origin.starts_with("http") {
            return Err(RelayError::Arguments(
                "a custom tool belongs to an http or https origin, and this page has none".into(),
            ));
        }
        page.custom_tools().check_body(body).await?;
        // Should a fixture navigate, the next document must not get the old tool.
        let was_withheld = page.custom_tools().withhold(&origin, &spec.name, true);
        let interruption = async {
            stop.await;
            page.cancel_calls();
        };
        let proving = tokio::select! {
            biased;
            () = interruption => Err(RelayError::Cancelled),
            proving = prover.prove(&origin, spec, body) => proving.map_err(RelayError::from),
        };
        let was_stopped = matches!(proving, Err(RelayError::Cancelled));
        let outcome = proving.and_then(|Proving { calls, failure, mut warnings, .. }| {
            let proven = failure.is_none() && !calls.is_empty();
            let stamped = Spec {
                created_at: Some(now()),
                last_verified: proven.then(now),
                url: shareable(&url),
                ..spec.clone()
            };
            match library.tool(&origin, &spec.name) {
                Some(old) if proven => self.marks.clear(&old),
                Some(old) if failure.is_none() && old.proved_at().is_some() => {
                    warnings.push("it replaces a tool that was proved".into());
                }
                _ => {}
            }
            let path = failure
                .is_none()
                .then(|| library.save(&origin, &stamped, body))
                .transpose()?
                .map(|folder| folder.display().to_string());
            Ok(Registration {
                registered: path.is_some().then(|| spec.name.clone()),
                persisted: path.is_some(),
                proven,
                error: failure,
                path,
                warnings,
                calls,
            })
        });
        let is_withheld = was_withheld && !outcome.as_ref().is_ok_and(|registration| registration.persisted);
        page.custom_tools().withhold(&origin, &spec.name, is_withheld);
        if was_stopped || page.dialogs().current().is_some() {
            page.unblock().await;
        }
        // The page ends up with whatever the library has now. One that has left or crashed gets that when it returns.
        match library.tool(&origin, &spec.name).filter(|_| !is_withheld) {
            Some(saved) => drop(page.custom_tools().add(&origin, &saved.spec, &saved.body).await),
            None if page.origin() == origin => drop(page.custom_tools().remove(&spec.name).await),
            None => {}
        }
        outcome
    }

    /// Takes a custom tool off the tab for good. With `delete`, it leaves the library too.
    pub async fn unregister(&self, page: &Page, name: &str, delete: bool) -> Result<(), RelayError> {
        let origin = page.origin();
        let is_live =
            page.tools().iter().any(|live| live.tool.name == name && live.tool.authorship.is_some());
        let was_deleted = delete && self.library().delete(&origin, name)?;
        if !is_live && !was_deleted {
            return Err(RelayError::NotCustom(name.into()));
        }
        page.custom_tools().withhold(&origin, name, true);
        Ok(page.custom_tools().remove(name).await?)
    }

    /// Marks a tool that has failed its proof.
    pub fn rotten(
        &self,
        saved: &Saved,
        reason: String,
        calls: Vec<CallResult>,
    ) -> Result<Reproof, RelayError> {
        self.marks.set(saved)?;
        self.note_failure(saved, &reason);
        Ok(Reproof {
            origin: saved.origin.clone(),
            name: saved.spec.name.clone(),
            status: Standing::Rotten,
            reason,
            calls,
        })
    }

    /// Runs a saved tool's fixtures again on a page of its origin, and notes how that went.
    pub async fn reprove(&self, prover: &Prover<'_>, saved: &Saved) -> Result<Reproof, RelayError> {
        let (page, Saved { origin, spec, body, .. }) = (prover.page, saved);
        let result = |status, reason: String, calls| Reproof {
            origin: origin.clone(),
            name: spec.name.clone(),
            status,
            reason,
            calls,
        };
        let url = page.url();
        let is_login =
            |url: &str| wmcp_schema::regex!(r"(?i)\b(log|sign)[-_]?(in|on)\b|/(auth|sso)\b").is_match(url);
        if page.origin() != *origin || (is_login(&url) && !spec.url.as_deref().is_some_and(is_login)) {
            return Ok(result(
                Standing::NotMeasured,
                format!(
                    "its page went to {}; if that is a login, pass --storage-state or --profile",
                    wmcp_types::net::without_query(&url)
                ),
                Vec::new(),
            ));
        }
        if page
            .tools()
            .iter()
            .any(|live| live.in_main_frame && live.tool.name == spec.name && live.tool.authorship.is_none())
        {
            return Ok(result(
                Standing::Skipped,
                "the page now has a tool of its own by that name".into(),
                Vec::new(),
            ));
        }
        let proving = async {
            page.custom_tools().check_body(body).await?;
            prover.prove_with_cause(origin, spec, body).await
        };
        let (Proving { calls, failure, .. }, cause) = match proving.await {
            Err(error) if error.code() == "bad-input" => {
                (Proving { failure: Some(error.to_string()), ..Proving::default() }, None)
            }
            proving => proving?,
        };
        if let Some(failure) = failure {
            let reason = format!("on {}, {failure}", wmcp_types::net::without_query(&url));
            if let Some(sign) = sign_of_sign_out(page, spec).await {
                return Ok(result(
                    Standing::NotMeasured,
                    format!("{}, and {reason}", signed_out(&sign)),
                    calls,
                ));
            }
            let is_in_doubt = match cause {
                Some(Disproof::Idle(Idleness::OnlyEcho)) => true,
                // A tool from elsewhere has never been seen to act, and may only read.
                Some(Disproof::Idle(_)) => spec.url.is_none(),
                _ => false,
            };
            if is_in_doubt {
                return Ok(result(Standing::NotMeasured, reason, calls));
            }
            return self.rotten(saved, reason, calls);
        }
        self.marks.clear(saved);
        self.library().stamp(saved, now())?;
        Ok(result(
            Standing::Proved,
            format!("{} passed", wmcp_types::text::counted(calls.len(), "fixture")),
            calls,
        ))
    }
}
