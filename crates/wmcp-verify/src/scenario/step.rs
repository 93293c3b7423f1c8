//! One step of a scenario, checked when its file is read. Its captures are filled in when it is played.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use wmcp_schema::lint::nearest;
use wmcp_types::text::clip;
use wmcp_types::{Capture, Pick};

use super::action::{Action, Gesture, ToolCall};
use super::document::{BadFile, Place};
use super::expectations::{Expectations, OF_CALL, OF_DOM, OF_PAGE};
use super::template::{self, Template};

const LABEL_LENGTH: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verb {
    Call,
    Start,
    Await,
    Cancel,
    Goto,
    Follow,
    Reload,
    Click,
    Fill,
    Press,
    Dialog,
    Dom,
    Capture,
    Expect,
}

/// The word that begins a step, its other keys, and what it can expect besides [`OF_PAGE`].
pub(super) struct Form {
    verb: Verb,
    pub word: &'static str,
    pub keys: &'static [&'static str],
    pub expects: &'static [&'static str],
}

/// `capture` and `expect` come last, since other steps have them as keys.
pub(super) const FORMS: [Form; 14] = [
    Form {
        verb: Verb::Call,
        word: "call",
        keys: &["input", "frame", "submit", "as", "capture"],
        expects: OF_CALL,
    },
    Form { verb: Verb::Start, word: "start", keys: &["input", "frame", "as"], expects: &[] },
    Form { verb: Verb::Await, word: "await", keys: &["capture"], expects: OF_CALL },
    Form { verb: Verb::Cancel, word: "cancel", keys: &[], expects: OF_CALL },
    Form { verb: Verb::Goto, word: "goto", keys: &[], expects: &[] },
    Form { verb: Verb::Follow, word: "follow", keys: &[], expects: &[] },
    Form { verb: Verb::Reload, word: "reload", keys: &[], expects: &[] },
    Form { verb: Verb::Click, word: "click", keys: &[], expects: &[] },
    Form { verb: Verb::Fill, word: "fill", keys: &["value"], expects: &[] },
    Form { verb: Verb::Press, word: "press", keys: &[], expects: &[] },
    Form { verb: Verb::Dialog, word: "dialog", keys: &["value"], expects: &["type", "message"] },
    Form { verb: Verb::Dom, word: "dom", keys: &["capture"], expects: OF_DOM },
    Form { verb: Verb::Capture, word: "capture", keys: &[], expects: &[] },
    Form { verb: Verb::Expect, word: "expect", keys: &[], expects: &[] },
];

#[derive(Debug, Clone)]
pub struct TestStep {
    pub(super) action: Action,
    /// Such as `click: #confirm`.
    pub(super) label: String,
    pub(super) line: Option<u64>,
    pub(super) timeout: Option<Duration>,
    pub(super) captures: Vec<(String, Pick)>,
    pub(super) expect: Option<Expectations>,
}

/// What earlier steps have given a name.
#[derive(Default)]
struct Names {
    captures: HashSet<String>,
    calls: HashSet<String>,
}

impl Names {
    /// The value with a stand-in for each capture.
    fn filled(&self, place: &Place<'_>) -> Result<Value, BadFile> {
        template::fill(place.value, &|name| self.captures.contains(name).then(|| json!(0))).map_err(|name| {
            let hint = suggestion(&name, &self.captures).unwrap_or("Write `{{{{` for a literal `{{`".into());
            place.problem(format!("no earlier step captures `{name}`. {hint}"))
        })
    }
}

fn suggestion(name: &str, known: &HashSet<String>) -> Option<String> {
    nearest(name, known.iter().map(String::as_str)).map(|near| format!("Did you mean `{near}`?"))
}

impl TestStep {
    /// `timeout` is that of the test or the file.
    pub fn read_all(list: &Place<'_>, timeout: Option<u64>) -> Result<Vec<Self>, BadFile> {
        let mut names = Names::default();
        list.some_items()?.iter().map(|place| Self::read(place, timeout, &mut names)).collect()
    }

    /// One of the `assertions` of an eval file.
    pub fn read_assertion(place: &Place<'_>) -> Result<Self, BadFile> {
        place.only(&["type", "selector", "expect"], "an assertion")?;
        if place.optional("type").is_some_and(|kind| kind.value != "dom") {
            return Err(place.get("type").not("\"dom\""));
        }
        let selector = place.get("selector").text()?;
        let expect = Expectations::read_literally(&place.get("expect"), OF_DOM, "an assertion")?;
        Ok(Self {
            action: Action::Dom {
                selector: Template(template::escaped(selector.into())),
                in_all_frames: false,
            },
            label: format!("dom: {selector}"),
            line: place.line(),
            timeout: None,
            captures: Vec::new(),
            expect: Some(expect),
        })
    }

    fn read(place: &Place<'_>, timeout: Option<u64>, names: &mut Names) -> Result<Self, BadFile> {
        let form = form_of(place)?;
        let what = format!("a `{}` step", form.word);
        place.only(&[&[form.word, "expect", "timeout"], form.keys].concat(), &what)?;
        let head = place.get(form.word);
        let subject = match (form.verb, head.value) {
            (Verb::Capture | Verb::Expect | Verb::Reload, _) => String::new(),
            (Verb::Press, Value::Number(digit)) => digit.to_string(),
            (Verb::Click | Verb::Fill | Verb::Dom | Verb::Goto | Verb::Follow, Value::Null) => {
                return Err(head.problem(format!(
                    "`{}` is empty. In YAML, # begins a comment, so write \"#id\" in quotes",
                    form.word
                )));
            }
            _ => head.text()?.to_owned(),
        };
        if !matches!(form.verb, Verb::Capture | Verb::Expect) {
            names.filled(&head)?;
        }
        for key in ["input", "value", "frame"] {
            names.filled(&place.get(key))?;
        }
        let action = read_action(place, form, &subject, names)?;
        let mut expect = None;
        if place.fields()?.contains_key("expect") {
            let fill = |field: &Place<'_>| names.filled(field);
            expect = Some(Expectations::read_with(&place.get("expect"), form.expects, &what, fill)?);
        }
        let captures = read_captures(place)?;
        names.captures.extend(captures.iter().map(|(name, _)| name.clone()));
        Ok(Self {
            action,
            label: clip(format!("{}: {subject}", form.word).trim_end_matches([':', ' ']), LABEL_LENGTH),
            line: place.line(),
            timeout: place.positive("timeout")?.or(timeout).map(Duration::from_millis),
            captures,
            expect,
        })
    }

    pub fn expects_effects(&self) -> bool {
        self.expect.as_ref().is_some_and(Expectations::has_effects)
    }
}

/// `subject` is the tool, selector, URL, key or answer that follows the step's word.
fn read_action(place: &Place<'_>, form: &Form, subject: &str, names: &mut Names) -> Result<Action, BadFile> {
    let (head, value) = (place.get(form.word), place.get("value"));
    let target = Template(subject.into());
    let text = || match value.value {
        Value::Array(_) | Value::Object(_) => Err(value.not("a string")),
        scalar => Ok(Template(scalar.clone())),
    };
    Ok(match form.verb {
        Verb::Call => Action::Call(read_call(place, subject, names)?),
        Verb::Start => Action::Start(read_call(place, subject, names)?),
        Verb::Await | Verb::Cancel if !names.calls.contains(subject) => {
            let hint =
                suggestion(subject, &names.calls).unwrap_or(format!("Put `start: {subject}` before it"));
            return Err(head.problem(format!("no earlier step starts `{subject}`. {hint}")));
        }
        Verb::Await => Action::Await(subject.into()),
        Verb::Cancel => Action::Cancel(subject.into()),
        Verb::Goto => Action::Person(Gesture::Goto(target)),
        Verb::Follow => Action::Person(Gesture::Follow(target)),
        Verb::Reload if *head.value != true => return Err(head.not("true")),
        Verb::Reload => Action::Person(Gesture::Reload),
        Verb::Click => Action::Person(Gesture::Click(target)),
        Verb::Fill if value.value.is_null() => return Err(value.not("the text to fill in")),
        Verb::Fill => Action::Person(Gesture::Fill { selector: target, value: text()? }),
        Verb::Press => Action::Person(Gesture::Press(target)),
        Verb::Dialog if !matches!(subject, "accept" | "dismiss") => return Err(head.not("accept or dismiss")),
        Verb::Dialog => Action::Person(Gesture::Dialog { accept: subject == "accept", text: text()? }),
        Verb::Dom => Action::Dom { selector: target, in_all_frames: true },
        Verb::Capture
            if names.calls.is_empty() && read_captures(place)?.iter().any(|(_, pick)| pick.reads_reply()) =>
        {
            return Err(head.problem("`capture` reads a reply, and no earlier step makes a call"));
        }
        Verb::Capture => head.fields().map(|_| Action::Capture)?,
        Verb::Expect if head.fields()?.is_empty() => return Err(head.not("at least one expectation")),
        Verb::Expect => Action::Expect,
    })
}

fn read_call(place: &Place<'_>, tool: &str, names: &mut Names) -> Result<ToolCall, BadFile> {
    // An input with captures may become an object only once they are filled in.
    if let Some(input) = place.optional("input")
        && names.filled(&input)? == *input.value
    {
        input.fields()?;
    }
    let submit = place.flag("submit")?;
    if let Some(frame) = place.optional("frame") {
        frame.text()?;
    }
    let name = place.optional("as").map_or(Ok(tool), |name| name.text())?;
    names.calls.insert(name.into());
    let written = |key| Template(place.get(key).value.clone());
    Ok(ToolCall {
        name: name.into(),
        tool: Template(tool.into()),
        input: written("input"),
        frame: written("frame"),
        submit,
    })
}

fn read_captures(step: &Place<'_>) -> Result<Vec<(String, Pick)>, BadFile> {
    let Some(capture) = step.optional("capture") else { return Ok(Vec::new()) };
    let read = |name: &String| {
        let pointer = capture.get(name);
        let pick = serde_json::from_value::<Capture>(pointer.value.clone()).map(|capture| capture.pick());
        match pick {
            Ok(pick) if pick.pointer.is_empty() || pick.pointer.starts_with('/') => Ok((name.clone(), pick)),
            Err(error) if pointer.value.is_object() => Err(pointer.problem(error.to_string())),
            _ => Err(pointer.not("a JSON Pointer such as /slots/0")),
        }
    };
    capture.fields()?.keys().map(read).collect()
}

fn form_of(place: &Place<'_>) -> Result<&'static Form, BadFile> {
    let fields = place.fields()?;
    let known =
        |key: &str| FORMS.iter().any(|form| form.word == key || form.keys.contains(&key)) || key == "timeout";
    let found = FORMS.iter().find(|form| fields.contains_key(form.word));
    let stray = fields.keys().find(|key| !known(key));
    let words = || FORMS.iter().map(|form| form.word);
    match (found, stray) {
        (Some(form), _) if !matches!(form.verb, Verb::Capture | Verb::Expect) => Ok(form),
        (_, Some(key)) => Err(place.get(key).problem(match nearest(key, words()) {
            _ if OF_PAGE.contains(&key.as_str()) => {
                format!("`{key}` is no step. Write it like `- expect: {{ {key}: … }}`")
            }
            Some(near) => format!("there is no step `{key}`. Did you mean `{near}`?"),
            None => {
                format!("there is no step `{key}`. The steps are {}", words().collect::<Vec<_>>().join(", "))
            }
        })),
        (found, None) => found.ok_or_else(|| {
            place.problem(format!("a step needs one of {}", words().collect::<Vec<_>>().join(", ")))
        }),
    }
}
