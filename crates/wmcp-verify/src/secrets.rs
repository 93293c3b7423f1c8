//! Keeps headers, cookies and keys out of reports and replay commands.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wmcp_judge::credentials::is_secret_name;
use wmcp_types::json::edit_strings;
use wmcp_types::text::listed;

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
}

impl Secrets {
    /// The name of the variable that stands in for a value, such as `WMCP_HEADER_AUTHORIZATION`.
    pub fn variable(kind: &str, name: &str) -> String {
        format!("WMCP_{kind}_{name}")
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_")
            .to_uppercase()
    }

    pub fn add(&mut self, kind: &str, name: &str, value: &str) {
        if value.len() >= MIN_SECRET_LENGTH {
            self.entries.push((value.into(), Self::variable(kind, name)));
            self.entries.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        }
    }

    pub fn add_header(&mut self, name: &str, value: &str) {
        self.add("HEADER", name, value);
        // The token after `Bearer`, or one cookie of several, may be echoed alone.
        for part in value.split([' ', ';', '=']).filter(|part| part.len() >= 8 && *part != value) {
            self.add("HEADER", name, part);
        }
    }

    /// Remembers what looks secret in a login's cookies and local storage.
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
            let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
            let texts = wmcp_types::json::leaves(&value)
                .into_iter()
                .filter_map(|(field, leaf)| Some((field, leaf.as_str()?)));
            for (_, secret) in
                texts.filter(|(field, _)| is_secret_name(if field.is_empty() { name } else { field }))
            {
                self.add("STORAGE", name, secret);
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
        if !self.entries.is_empty() {
            edit_strings(value, &|text| *text = self.redact(text));
        }
    }

    /// The report with no secret in any of its text. Verdicts, statuses and other fixed words stay.
    pub fn redact_report<R: Serialize + DeserializeOwned>(&self, report: R) -> R {
        if self.entries.is_empty() {
            return report;
        }
        let Ok(mut json) = serde_json::to_value(&report) else { return report };
        drop(report);
        edit_strings(&mut json, &|text| {
            if !listed(FIXED_WORDS, text) {
                *text = self.redact(text);
            }
        });
        serde_json::from_value(json).expect("a report reads back from its own JSON")
    }

    pub(crate) fn replace(&self, text: &str, stand_in: impl Fn(&str) -> String) -> String {
        self.entries
            .iter()
            .fold(text.to_owned(), |text, (value, variable)| text.replace(value, &stand_in(variable)))
    }
}
