//! What the inspector's page can ask for.

use serde::Deserialize;
use serde_json::{Value, json};
use wmcp_project::files;
use wmcp_report::Format;
use wmcp_types::{Mode, Step};
use wmcp_verify::check::{CheckOptions, Observer, Watch};
use wmcp_verify::inspect::{Gesture, Maker};

use super::error::InspectorError;
use super::{Inspector, Open};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Open {
        target: String,
    },
    /// With the log's entries that changed after revision `since` of page number `page`.
    State {
        #[serde(default)]
        page: u64,
        #[serde(default)]
        since: u64,
    },
    Screen {},
    Act {
        gesture: Gesture,
    },
    Call {
        step: Step,
    },
    Cancel {
        id: usize,
    },
    Ask {
        request: String,
    },
    /// Gives its command, and with `run` its proof too.
    Check {
        step: Step,
        mode: Mode,
        watch: String,
        run: bool,
    },
    Scenario {},
    Audit {
        target: String,
    },
    Findings {},
    Report {
        format: String,
    },
    /// Saves the report as a file.
    Export {
        format: String,
    },
}

fn format_named(name: &str) -> Result<Format, InspectorError> {
    Format::named(name).ok_or_else(|| InspectorError::UnknownFormat(name.into()))
}

impl Inspector<'_> {
    pub(super) async fn answer(
        &self,
        action: Action,
        open: Option<&Open<'_>>,
    ) -> Result<Value, InspectorError> {
        let page = || open.ok_or(InspectorError::NoPage);
        Ok(match action {
            Action::Open { .. } => Value::Null,
            Action::State { page, since } => self.state(open, page, since),
            Action::Screen {} => json!({"jpeg": page()?.inspection.page().display().thumbnail().await}),
            Action::Act { gesture } => json!(page()?.inspection.act(gesture).await?),
            Action::Call { step } => json!(page()?.inspection.call(&step, Maker::Person).await?),
            Action::Cancel { id } => json!(page()?.inspection.cancel(id)),
            Action::Ask { request } => {
                let model = self.model.as_ref().ok_or(wmcp_evals::model::ModelError::NotSet)?;
                let (transcript, trouble) = wmcp_evals::chat::ask(model, &request, &page()?.inspection).await;
                json!({"transcript": transcript, "trouble": trouble})
            }
            Action::Check { step, mode, watch, run } => self.check(page()?, step, mode, &watch, run).await?,
            Action::Scenario {} => {
                let Open { inspection, name, replay, .. } = page()?;
                let mut scenario = inspection.log().scenario(name);
                replay.secrets().redact_json(&mut scenario);
                json!({"text": files::to_yaml(&scenario)})
            }
            // An agent can audit only what the person has chosen.
            Action::Audit { target } if !self.targets.borrow().contains(&target) => {
                return Err(InspectorError::UnknownTarget);
            }
            Action::Audit { target } => {
                self.audits.start(&target);
                self.audits.status()
            }
            Action::Findings {} => self.audits.findings(),
            Action::Report { format } => json!({"text": self.audits.render(format_named(&format)?)?}),
            Action::Export { format } => {
                let format = format_named(&format)?;
                let path = self.output_dir.join("audit").with_extension(format.extension());
                let text = self.audits.render(format)?;
                files::write(&path, &text)?;
                json!({"file": std::path::absolute(&path).unwrap_or(path), "text": text})
            }
        })
    }

    fn state(&self, open: Option<&Open<'_>>, known_page: u64, since: u64) -> Value {
        let page = open.map(|Open { inspection, name, number, replay }| {
            let log = inspection.log();
            let mut page = json!(inspection.listing());
            let changed: Vec<_> =
                log.entries.iter().filter(|entry| *number != known_page || entry.revision > since).collect();
            page["target"] = json!(name);
            page["number"] = json!(number);
            page["dialog"] = json!(inspection.page().dialogs().current());
            page["calls"] = json!(changed);
            page["revision"] = json!(log.revision);
            page["isAlive"] = json!(inspection.page().is_alive());
            replay.secrets().redact_json(&mut page["calls"]);
            page
        });
        json!({
            "page": page,
            "targets": *self.targets.borrow(),
            "audit": self.audits.status(),
            "model": self.model.as_ref().map(|model| model.label()),
        })
    }

    async fn check(
        &self,
        open: &Open<'_>,
        step: Step,
        mode: Mode,
        watch: &str,
        run: bool,
    ) -> Result<Value, InspectorError> {
        let observer = match watch.trim() {
            "" => Observer::Automatic,
            watch => {
                let watch =
                    watch.parse::<Watch>().map_err(|error| InspectorError::BadWatch(error.to_string()))?;
                Observer::Watches(vec![watch])
            }
        };
        let options = CheckOptions {
            step,
            mode,
            observer,
            clicks: Vec::new(),
            drop_ack: false,
            accept_dialogs: false,
            extra_wait: Default::default(),
            screenshots: false,
        };
        let proof = if run { Some(open.inspection.check(&options).await?) } else { None };
        let command = open.replay.of_check(&self.setup.steps, &options, None);
        Ok(json!({"command": command, "proof": open.replay.secrets().redact_report(proof)}))
    }
}
