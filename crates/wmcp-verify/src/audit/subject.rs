//! A tool under audit, and what has been learned about it.

use serde_json::Value;
use wmcp_browser::{LiveTool, PageReport};
use wmcp_judge::outcome::Outcome;
use wmcp_schema::{Clues, Fill, InputMaker, Picks, PlannedProbe, Schema, SchemaError, plan_probes};
use wmcp_types::text::clip;
use wmcp_types::{Control, Status, Step, Tool, ToolKind};

use super::consent;
use super::options::{AuditOptions, AuditTarget, ToolSettings};
use super::runner::Calling;
use crate::trial::Site;

pub(super) struct Subject {
    pub tool: Tool,
    /// Names the tool and its frame. The input is filled in for each call.
    pub step: Step,
    pub schema: Result<Schema, SchemaError>,
    pub settings: ToolSettings,
    /// Picked by `--tool`, or needed to find what is. Other tools are called only if they are read-only, for their ids.
    pub chosen: bool,
    /// Why it must not be called.
    pub objection: Option<String>,
    /// The accepted control, or else the attempt that says most about why there is none.
    pub control: Option<Found>,
    /// Why no trial could be run.
    pub failure: Option<String>,
    pub attempts: usize,
}

/// A valid input that was tried.
#[derive(Clone)]
pub(super) struct Found {
    /// The tool's own set-up calls.
    pub setup: Vec<Step>,
    pub outcome: Outcome,
}

impl Subject {
    /// `live` is one of the tools that `page` has after the calls `reached_by`. With `explores`, it is called whatever its name.
    pub fn new(
        site: &Site<'_>,
        page: &PageReport,
        live: &LiveTool,
        options: &AuditOptions,
        reached_by: &[Step],
        explores: bool,
    ) -> Self {
        let tool = live.tool.clone();
        let shares_name = page.tools.iter().filter(|other| other.tool.name == tool.name).count() > 1;
        // The port of a served folder differs from run to run, so a frame of the page's origin goes by its path.
        let own_origin = wmcp_types::net::origin_of(&site.url).unwrap_or_default();
        let frame = (shares_name && !live.in_main_frame)
            .then(|| tool.frame.strip_prefix(&own_origin).unwrap_or(&tool.frame).to_owned());
        let submit = tool.kind == ToolKind::Declarative && !tool.annotations.autosubmit;
        let mut settings = options.settings.get(&tool.name).cloned().unwrap_or_default();
        settings.setup.splice(..0, reached_by.iter().cloned());
        Self {
            step: Step { tool: tool.name.clone(), input: Value::Null, frame, submit },
            schema: Schema::compile(tool.input_schema.as_ref().unwrap_or(&wmcp_types::json::empty_object())),
            settings,
            chosen: explores || options.chooses(&tool.name),
            objection: consent::objection(
                &tool,
                [
                    &site.options.url,
                    &site.url,
                    if live.origin.starts_with("http") { &live.origin } else { &tool.frame },
                ],
                options,
            ),
            control: None,
            failure: None,
            attempts: 0,
            tool,
        }
    }

    /// The schema, if it is known and usable.
    pub fn usable_schema(&self) -> Option<&Schema> {
        self.schema.as_ref().ok().filter(|_| self.tool.schema_dropped.is_none())
    }

    pub fn maker<'a>(&'a self, clues: &'a Clues, seed: u64) -> Option<InputMaker<'a>> {
        Some(InputMaker {
            tool: &self.tool,
            schema: self.usable_schema()?,
            clues,
            seed,
            today: jiff::Zoned::now().date(),
        })
    }

    pub fn accepted_control(&self) -> Option<&Found> {
        self.control.as_ref().filter(|found| found.outcome.is_accepted())
    }

    /// From the state in which `found`, its control, was tried.
    pub fn calling<'a>(&'a self, found: &'a Found) -> Calling<'a> {
        let accepted = Some(&found.outcome).filter(|outcome| outcome.is_accepted());
        Calling { setup: &found.setup, step: &self.step, accepted, cancel: false }
    }

    /// Why the tool gets no more calls.
    pub fn obstacle(&self) -> Option<String> {
        let unusable = self.control.as_ref().map(|found| &found.outcome.reply).filter(|reply| {
            matches!(reply.status, Status::Timeout | Status::Crashed) || reply.dropped_bytes.is_some()
        });
        let unusable = unusable.map(|reply| format!("not sent: even for a valid input, {}", reply.text()));
        self.objection.clone().or_else(|| self.failure.clone()).or(unusable)
    }

    /// Made from its control, or else from an input that was never tried.
    pub fn probes(&self, clues: &Clues, seed: u64) -> Vec<PlannedProbe> {
        let Some(maker) = self.maker(clues, seed) else {
            let cause = match &self.tool.schema_dropped {
                Some(cause) => format!("the schema never reaches an agent: {cause}"),
                None => self.schema.as_ref().err().map(ToString::to_string).unwrap_or_default(),
            };
            let keyword = "inputSchema".into();
            return vec![PlannedProbe {
                path: String::new(),
                keyword,
                constraint: Value::Null,
                mutation: Err(cause),
            }];
        };
        let made =
            || [Fill::All, Fill::Required].into_iter().find_map(|fill| maker.make(fill, &Picks::new()));
        let control = match &self.control {
            Some(found) => Some(found.outcome.input.clone()),
            None => made().map(|draft| draft.input),
        };
        plan_probes(&maker, control.as_ref())
    }

    /// Examples of the user's that cannot serve as controls.
    pub fn warnings(&self) -> Vec<String> {
        let clues = Clues::default();
        let Some(maker) = self.maker(&clues, 0) else { return Vec::new() };
        let warning = |example: &Value| {
            let objection = maker.schema.objection(&maker.completed(example))?;
            Some(format!(
                "the example {} for {} was not used, since it fails the schema: {objection}",
                clip(&example.to_string(), 120),
                self.tool.name
            ))
        };
        self.settings.examples.iter().filter_map(warning).collect()
    }

    /// The calls that follow the site's own before one of this tool's trials.
    pub fn setup(&self) -> &[Step] {
        self.control.as_ref().map_or(&self.settings.setup, |found| &found.setup)
    }

    /// Every call that comes before one of its trials.
    pub fn whole_setup(&self, target: &AuditTarget) -> Vec<Step> {
        [target.site.setup.as_slice(), self.setup()].concat()
    }

    pub fn replay(&self, target: &AuditTarget, input: &Value) -> String {
        target.replay.call(&self.whole_setup(target), &self.step.with_input(input.clone()))
    }

    /// `wmcp call` asks no consent, so what was held back is replayed as an audit.
    pub fn audit_replay(&self, target: &AuditTarget, only: Option<&str>) -> String {
        let setup = [target.site.setup.as_slice(), &self.tool.reached_by].concat();
        target.replay.audit(Some(&self.tool.name), only, &setup)
    }

    pub fn reported_control(&self, target: &AuditTarget) -> Option<Control> {
        let Found { setup, outcome } = self.control.as_ref()?;
        let input = outcome.input.clone();
        Some(Control {
            target: target.name.clone(),
            tool: self.tool.name.clone(),
            accepted: outcome.is_accepted(),
            setup: setup.clone(),
            attempts: self.attempts,
            result: outcome.result(),
            replay: if outcome.was_held_back() {
                self.audit_replay(target, None)
            } else {
                self.replay(target, &input)
            },
            input,
        })
    }
}
