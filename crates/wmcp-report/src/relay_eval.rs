//! An eval of the relay, read from webmcp-relay's format.
//! Several programs write that format, so a field that is missing or of another type counts as empty.

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::{Coverage, Environment, Outcome, TestOutcome};

/// The fields of a case that a person is shown.
const EVIDENCE: [&str; 5] = ["goal", "intent", "query", "rank", "phases"];

pub(crate) struct RelayEval<'a> {
    pub environment: Environment,
    pub model: &'a str,
    pub harness: &'a str,
    pub duration_ms: f64,
    pub cases: Vec<RelayCase<'a>>,
    coverage: Coverage,
}

pub(crate) struct RelayCase<'a> {
    pub id: &'a str,
    pub outcome: TestOutcome,
    /// Why it did not pass.
    pub message: String,
    pub evidence: Vec<(&'static str, &'a Value)>,
    pub duration_ms: f64,
}

impl<'a> RelayEval<'a> {
    pub fn read(report: &'a Value) -> Self {
        let results = report["score"]["results"].as_array().or(report["results"].as_array());
        Self {
            environment: Environment {
                wmcp: text(report, "wmcp").into(),
                date: text(report, "startedAt").into(),
                specification: text(report, "specification").into(),
                ..Environment::default()
            },
            model: text(report, "model"),
            harness: text(report, "harness"),
            duration_ms: report["durationMs"].as_f64().unwrap_or_default(),
            cases: results.into_iter().flatten().map(RelayCase::read).collect(),
            coverage: Coverage::of(report),
        }
    }

    pub fn count(&self, outcome: TestOutcome) -> usize {
        self.cases.iter().filter(|case| case.outcome == outcome).count()
    }

    pub fn outcome(&self) -> Outcome {
        if let Some(outcome) = self.coverage.outcome() {
            outcome
        } else if self.cases.is_empty() || self.count(TestOutcome::Error) > 0 {
            Outcome::CouldNotTell
        } else if self.count(TestOutcome::Failed) > 0 {
            Outcome::Failed
        } else {
            Outcome::Passed
        }
    }
}

impl<'a> RelayCase<'a> {
    fn read(result: &'a Value) -> Self {
        let error = text(result, "error");
        let (outcome, message) = if result["success"] == true {
            (TestOutcome::Passed, String::new())
        } else if result["scoredSuccess"] == true {
            (TestOutcome::Error, format!("the records cannot decide {}", joined(&result["unscoredCriteria"])))
        } else if result["error"].is_string() && result["phases"].is_null() {
            (TestOutcome::Error, error.into())
        } else {
            (TestOutcome::Failed, joined(&result["score"]["reasons"]) + error)
        };
        Self {
            id: text(result, "id"),
            outcome,
            message,
            evidence: EVIDENCE.into_iter().filter_map(|field| Some((field, result.get(field)?))).collect(),
            duration_ms: result["durationMs"].as_f64().unwrap_or_default(),
        }
    }
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

fn joined(list: &Value) -> String {
    let items: Vec<String> = list.as_array().into_iter().flatten().map(plain).collect();
    items.join("; ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_case_has_an_outcome_and_a_reason_whatever_its_shape() {
        let report = json!({"model": 7, "results": [
            {"success": true},
            {"scoredSuccess": true, "unscoredCriteria": ["a", "b"]},
            {"error": "no browser"},
            {"score": {"reasons": ["wrong tool"]}},
            "no object",
        ]});

        let eval = RelayEval::read(&report);

        let endings: Vec<_> = eval.cases.iter().map(|case| (case.outcome, case.message.as_str())).collect();
        assert_eq!(
            endings,
            [
                (TestOutcome::Passed, ""),
                (TestOutcome::Error, "the records cannot decide a; b"),
                (TestOutcome::Error, "no browser"),
                (TestOutcome::Failed, "wrong tool"),
                (TestOutcome::Failed, ""),
            ]
        );
        assert_eq!(eval.model, "");
        assert_eq!(eval.outcome(), Outcome::CouldNotTell);
    }
}
