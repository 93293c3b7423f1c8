//! One step on the way into a known state.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One line of a `--batch` or `--setup` file: a call, a move to another place, or a move and then a call.
/// In its texts, `{{name}}` stands for a value that has been captured.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// First go to this address, within the page if a link or its router leads there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goto: Option<String>,
    /// First load the page again, with its storage kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reload: bool,
    /// First click what this selector matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub click: Option<String>,
    /// Empty in a step that makes no call.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tool: String,
    #[serde(default = "crate::json::empty_object")]
    pub input: Value,
    /// Part of the URL of the tool's frame, where several frames use the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    /// Submit a form that waits for a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub submit: bool,
    /// The values to remember, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capture: BTreeMap<String, Capture>,
}

impl Step {
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, ..Self::default() }
    }

    /// A step that does nothing yet.
    pub fn blank() -> Self {
        Self::new("", crate::json::empty_object())
    }

    pub fn going_to(address: impl Into<String>) -> Self {
        Self { goto: Some(address.into()), ..Self::blank() }
    }

    pub fn clicking(selector: impl Into<String>) -> Self {
        Self { click: Some(selector.into()), ..Self::blank() }
    }

    /// The same tool, called with another input.
    pub fn with_input(&self, input: Value) -> Self {
        Self { input, ..self.clone() }
    }

    pub fn capturing(mut self, name: &str, capture: Capture) -> Self {
        self.capture.insert(name.into(), capture);
        self
    }

    pub fn calls(&self) -> bool {
        !self.tool.is_empty()
    }

    pub fn moves(&self) -> bool {
        self.goto.is_some() || self.reload || self.click.is_some()
    }

    /// The tool, or else the place that it leads to.
    pub fn name(&self) -> &str {
        let place = self.goto.as_deref().or(self.click.as_deref());
        if self.calls() {
            &self.tool
        } else {
            place.unwrap_or(if self.reload { "reload" } else { "capture" })
        }
    }
}

/// Where a value that is remembered comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a capture is a JSON Pointer such as /items/0/id, or has pointer, selector, attribute, address, unique, having, pattern or number"
)]
pub enum Capture {
    /// A JSON Pointer into the reply.
    Pointer(String),
    Pick(Pick),
}

/// A value from the reply, unless `selector`, `address` or `unique` is given. Of several, the last is taken.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pick {
    /// A JSON Pointer, in which one `*` may stand for any item.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pointer: String,
    /// The text of an element.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// In place of the element's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribute: Option<String>,
    /// The page's address, from its path on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub address: bool,
    /// This text with a new ending. It is made before the step's call, whose input can use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<String>,
    /// Only an item, a line or an element that has this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub having: Option<String>,
    /// A regular expression. The value is what its group matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// Read the text as a number.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub number: bool,
}

impl Capture {
    pub fn pick(&self) -> Pick {
        match self {
            Self::Pointer(pointer) => Pick { pointer: pointer.clone(), ..Pick::default() },
            Self::Pick(pick) => pick.clone(),
        }
    }
}

impl Pick {
    pub fn reads_reply(&self) -> bool {
        self.selector.is_none() && !self.address && self.unique.is_none()
    }
}

/// One of the steps that show a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShownStep {
    #[serde(flatten)]
    pub step: Step,
    /// Its call begins before the one before it has replied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overlap: bool,
    /// What it gives once the fault is mended, as the `expect` of a test step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Value>,
}

impl std::fmt::Display for ShownStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Step { goto, reload, click, tool, input, capture, .. } = &self.step;
        let names: Vec<String> = capture.keys().map(|name| format!("{{{{{name}}}}}")).collect();
        let parts = [
            self.overlap.then(|| "at the same time".into()),
            goto.as_ref().map(|address| format!("at {address}")),
            reload.then(|| "after a reload".into()),
            click.as_ref().map(|selector| format!("after a click on {selector}")),
            self.step.calls().then(|| format!("{tool} {input}")),
            (!names.is_empty()).then(|| format!("keeping {}", names.join(" and "))),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl From<Step> for ShownStep {
    fn from(step: Step) -> Self {
        Self { step, overlap: false, expect: None }
    }
}

/// The same steps, with each `goto` or `reload` that stands alone joined to the call after it.
pub fn joined(steps: impl IntoIterator<Item = ShownStep>) -> Vec<ShownStep> {
    let mut joined: Vec<ShownStep> = Vec::new();
    for mut next in steps {
        let is_bare_move = |last: &mut ShownStep| !last.step.calls() && last.step.capture.is_empty();
        if !next.step.moves()
            && let Some(ShownStep { step: Step { goto, reload, click, .. }, .. }) =
                joined.pop_if(is_bare_move)
        {
            next.step = Step { goto, reload, click, ..next.step };
        }
        joined.push(next);
    }
    joined
}
