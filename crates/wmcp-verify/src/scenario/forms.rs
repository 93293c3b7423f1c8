//! The kinds of step, and the keys that each takes.

use wmcp_schema::lint::nearest;

use super::document::{BadFile, Place};
use super::expectations::{OF_CALL, OF_DOM, OF_PAGE};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Call,
    Start,
    Await,
    Cancel,
    Check,
    Goto,
    Follow,
    Reload,
    Back,
    Click,
    Fill,
    Press,
    Dialog,
    Dom,
    Stub,
    Fail,
    Capture,
    Expect,
}

/// The word that begins a step, its other keys, and what it can expect besides [`OF_PAGE`].
pub(super) struct Form {
    pub verb: Verb,
    pub word: &'static str,
    pub keys: &'static [&'static str],
    pub expects: &'static [&'static str],
}

const fn form(
    verb: Verb,
    word: &'static str,
    keys: &'static [&'static str],
    expects: &'static [&'static str],
) -> Form {
    Form { verb, word, keys, expects }
}

/// `capture` and `expect` come last, since other steps have them as keys.
pub(super) const FORMS: [Form; 18] = [
    form(Verb::Call, "call", &["input", "frame", "submit", "as", "capture"], OF_CALL),
    form(Verb::Start, "start", &["input", "frame", "as"], &[]),
    form(Verb::Await, "await", &["capture"], OF_CALL),
    form(Verb::Cancel, "cancel", &[], OF_CALL),
    form(Verb::Check, "check", &["input", "frame", "submit", "mode"], &["verdict"]),
    form(Verb::Goto, "goto", &[], &[]),
    form(Verb::Follow, "follow", &[], &[]),
    form(Verb::Reload, "reload", &[], &[]),
    form(Verb::Back, "back", &[], &[]),
    form(Verb::Click, "click", &["nth", "times"], &[]),
    form(Verb::Fill, "fill", &["value", "nth"], &[]),
    form(Verb::Press, "press", &[], &[]),
    form(Verb::Dialog, "dialog", &["value"], &["type", "message"]),
    form(Verb::Dom, "dom", &["capture"], OF_DOM),
    form(Verb::Stub, "stub", &["status", "headers", "body", "times"], &[]),
    form(Verb::Fail, "fail", &["times"], &[]),
    form(Verb::Capture, "capture", &[], &[]),
    form(Verb::Expect, "expect", &[], &[]),
];

pub(super) fn form_of(place: &Place<'_>) -> Result<&'static Form, BadFile> {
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
