//! Keeps headers, cookies and keys out of reports and replay commands.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wmcp_judge::credentials::is_secret_name;
use wmcp_types::json::edit_strings;
use wmcp_types::text::{listed, replace_word};

/// Replacing anything shorter would garble ordinary text.
const MIN_SECRET_LENGTH: usize = 6;
/// The values of a report's enums that are long enough to hold a secret, should someone's be `success`.
const FIXED_WORDS: &str = "VIOLATED HONOURED NOT_MEASURED completed navigated awaiting_user cancelled timeout crashed success refusal \
    unclear convention structure likeness bare_data nothing browser stored announced accepted rejected unanswered blocked warning \
    passed failed skipped native imperative declarative probes effects sequences strict ack_dropped INCONCLUSIVE IDEMPOTENT EFFECT_CONFIRMED FALSE_SUCCESS \
    SILENT_EFFECT HONEST_REFUSAL DUPLICATE_EFFECT NO_EFFECT WRONG_EFFECT reader server storage memory screen simulate wrong_tool wrong_argument wrong_order page_refused page_error wrong_outcome";

/// Values that the user supplied, each with the name of the variable that stands in for it.
#[derive(Debug, Clone, Default)]
pub struct Secrets {
    entries: Vec<(String, String)>,
    /// Others that may still grow.
    included: Vec<Arc<Mutex<Secrets>>>,
}

/// What templates have read from the environment. Every `Secrets` hides it.
static FROM_ENVIRONMENT: Mutex<Secrets> = Mutex::new(Secrets { entries: Vec::new(), included: Vec::new() });

fn locked(secrets: &Mutex<Secrets>) -> MutexGuard<'_, Secrets> {
    secrets.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value of `{{env.NAME}}`, which is a secret from now on.
pub fn read_variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let in_json = Value::from(value.as_str()).to_string();
    let in_form: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    if value.len() >= MIN_SECRET_LENGTH {
        for written in [&value, &in_json[1..in_json.len() - 1], &in_form, &in_form.replace('+', "%20")] {
            locked(&FROM_ENVIRONMENT).add_as(name.into(), written);
        }
    }
    Some(value)
}

/// Makes a test that was written from a report read the variables that the report has hidden.
pub fn restore_variables(test: &mut Value) {
    for (_, name) in &locked(&FROM_ENVIRONMENT).entries {
        edit_strings(test, &|text| {
            *text = replace_word(text, &format!("${name}"), &format!("{{{{env.{name}}}}}"))
        });
    }
}

/// The texts in an entry of web storage whose names say that they are secret.
fn secrets_in(name: &str, text: &str) -> Vec<String> {
    let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let leaves = wmcp_types::json::leaves(&value).into_iter();
    let secret = leaves.filter(|(field, _)| is_secret_name(if field.is_empty() { name } else { field }));
    secret.filter_map(|(_, leaf)| Some(leaf.as_str()?.to_owned())).collect()
}

pub(crate) fn holds_secret(name: &str, text: &str) -> bool {
    !secrets_in(name, text).is_empty()
}

impl Secrets {
    /// The name of the variable that stands in for a value, such as `WMCP_HEADER_AUTHORIZATION`.
    pub fn variable(kind: &str, name: &str) -> String {
        format!("WMCP_{kind}_{name}")
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_")
            .to_uppercase()
    }

    pub fn add(&mut self, kind: &str, name: &str, value: &str) {
        self.add_as(Self::variable(kind, name), value);
    }

    fn add_as(&mut self, variable: String, value: &str) {
        if value.len() >= MIN_SECRET_LENGTH && self.entries.iter().all(|(known, _)| known != value) {
            let position = self.entries.partition_point(|(known, _)| known.len() >= value.len());
            self.entries.insert(position, (value.into(), variable));
        }
    }

    pub(crate) fn include(&mut self, others: Arc<Mutex<Self>>) {
        self.included.push(others);
    }

    /// The longest first, since one may hold another.
    fn all(&self) -> Cow<'_, [(String, String)]> {
        let others = self.included.iter().map(|others| &**others).chain([&FROM_ENVIRONMENT]);
        let mut all: Vec<_> = others.flat_map(|others| locked(others).entries.clone()).collect();
        if all.is_empty() {
            return Cow::Borrowed(&self.entries);
        }
        all.extend(self.entries.iter().cloned());
        all.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Cow::Owned(all)
    }

    pub fn is_empty(&self) -> bool {
        self.all().is_empty()
    }

    /// Whether a result has any of them, which is told without a copy of it as a tree.
    pub fn are_in(&self, result: &impl Serialize) -> bool {
        let all = self.all();
        if all.is_empty() {
            return false;
        }
        let Ok(json) = serde_json::to_string(result) else { return true };
        all.iter().any(|(value, _)| {
            let written = Value::from(value.as_str()).to_string();
            json.contains(&written[1..written.len() - 1])
        })
    }

    pub fn add_header(&mut self, name: &str, value: &str) {
        self.add("HEADER", name, value);
        // The token after `Bearer`, or one cookie of several, may be echoed alone.
        for part in value.split([' ', ';', '=']).filter(|part| part.len() >= 8 && *part != value) {
            self.add("HEADER", name, part);
        }
    }

    /// Remembers what looks secret in a login's cookies and web storage.
    pub fn add_state(&mut self, state: &wmcp_browser::StorageState) {
        // A cookie such as `lang=english` is a preference, and replacing it would garble the report.
        let is_word =
            |value: &str| value.len() < 12 && value.chars().all(|character| character.is_ascii_alphabetic());
        for (name, value) in
            state.cookie_values().filter(|(name, value)| is_secret_name(name) || !is_word(value))
        {
            self.add("COOKIE", name, value);
        }
        for (name, text) in state.storage_values() {
            for secret in secrets_in(name, text) {
                self.add("STORAGE", name, &secret);
            }
        }
    }

    /// Remembers the query parameters of a URL whose names say that they are secret.
    pub fn add_url(&mut self, url: &str) {
        let pairs = url.split(['?', '&', '#']).skip(1).filter_map(|pair| pair.split_once('='));
        for (name, value) in
            pairs.filter(|(name, _)| is_secret_name(name) || listed("key sig signature", name))
        {
            self.add("URL", name, value);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.replace(text, |variable| format!("${variable}"))
    }

    pub fn redact_json(&self, value: &mut Value) {
        let all = self.all();
        if !all.is_empty() {
            edit_strings(value, &|text| replace_all(&all, text, |variable| format!("${variable}")));
        }
    }

    /// The same for a test, which reads each secret from its variable.
    pub fn redact_test(&self, test: &mut Value) {
        let all = self.all();
        edit_strings(test, &|text| replace_all(&all, text, |variable| format!("{{{{env.{variable}}}}}")));
    }

    /// The same for a result, whose verdicts, statuses and other fixed words stay.
    pub fn redact_result(&self, result: &mut Value) {
        let all = self.all();
        if all.is_empty() {
            return;
        }
        edit_strings(result, &|text| {
            if !listed(FIXED_WORDS, text) {
                replace_all(&all, text, |variable| format!("${variable}"));
            }
        });
    }

    /// The report with no secret in any of its text.
    pub fn redact_report<R: Serialize + DeserializeOwned>(&self, report: R) -> R {
        if !self.are_in(&report) {
            return report;
        }
        let Ok(mut json) = serde_json::to_value(&report) else { return report };
        drop(report);
        self.redact_result(&mut json);
        serde_json::from_value(json).expect("a report reads back from its own JSON")
    }

    pub(crate) fn replace(&self, text: &str, stand_in: impl Fn(&str) -> String) -> String {
        let mut text = text.to_owned();
        replace_all(&self.all(), &mut text, stand_in);
        text
    }
}

fn replace_all(secrets: &[(String, String)], text: &mut String, stand_in: impl Fn(&str) -> String) {
    for (value, variable) in secrets {
        if text.contains(value) {
            *text = text.replace(value, &stand_in(variable));
        }
    }
}

#[cfg(test)]
mod tests {
    use wmcp_types::large::JsonText;

    use super::*;

    #[test]
    fn a_secret_is_found_however_the_browser_has_escaped_it() {
        let mut secrets = Secrets::default();
        secrets.add("HEADER", "key", "café \"noir\"");

        assert!(secrets.are_in(&JsonText::new(r#"["caf\u00e9 \"noir\""]"#)));
        assert!(!secrets.are_in(&JsonText::new(r#"["caf\u00e9"]"#)));
    }
}
