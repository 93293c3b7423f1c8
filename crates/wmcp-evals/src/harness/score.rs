//! Scores each case by what the relay saw. A transcript must agree with that.

use std::path::PathBuf;

use serde_json::{Value, json};
use wmcp_relay::{CallLog, LoggedCall};
use wmcp_store::Telemetry;

use super::transcript::{Transcript, call_of};
use super::{CALL_LOG, ENDING, HarnessError, Manifest, Prepared, at, read_json};
use crate::agent::{Score, Work};
use crate::report::{Clock, rate};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Auto,
    Transcript,
    Telemetry,
}

#[derive(Debug, Default)]
pub struct Scoring {
    pub source: Source,
    /// Holds `<id>.json` for each case.
    pub transcript_dir: Option<PathBuf>,
    pub telemetry_db: Option<PathBuf>,
}

pub fn score(manifest: &Manifest, scoring: &Scoring) -> Value {
    let clock = Clock::start();
    let results: Vec<Value> = manifest.cases.iter().map(|case| result(manifest, case, scoring)).collect();
    clock.report(results.len(), summary(&results), json!({"type": "harness-score", "harness": manifest.harness, "runFile": manifest.file(), "resolvedRunPath": manifest.file(), "results": results}))
}

pub(crate) fn summary(results: &[Value]) -> Value {
    let count = |field: &str, value: Value| results.iter().filter(|result| result[field] == value).count();
    let (strict, scored, total) =
        (count("strictSuccess", true.into()), count("scoredSuccess", true.into()), results.len());
    let judged = count("error", Value::Null);
    json!({
        "total": total, "errors": total - judged, "strictSuccess": strict, "strictSuccessRate": rate(strict, judged), "scoredSuccess": scored,
        "scoredSuccessRate": rate(scored, judged), "telemetryOnly": count("source", "telemetry".into()), "transcript": count("source", "transcript".into()),
    })
}

/// Where the records of one case are.
struct Records<'r> {
    case: &'r Prepared,
    /// `None` if it is not to be used.
    transcript: Option<PathBuf>,
    telemetry: PathBuf,
    telemetry_only: bool,
    created_at: &'r str,
}

fn result(manifest: &Manifest, case: &Prepared, scoring: &Scoring) -> Value {
    let transcript = scoring
        .transcript_dir
        .as_ref()
        .map_or(case.transcript_file.clone(), |folder| folder.join(format!("{}.json", case.case.id)));
    let records = Records {
        case,
        transcript: Some(transcript).filter(|path| {
            scoring.source == Source::Transcript || (scoring.source == Source::Auto && path.exists())
        }),
        telemetry: scoring.telemetry_db.clone().unwrap_or(case.telemetry_db.clone()),
        telemetry_only: scoring.source == Source::Telemetry,
        created_at: &manifest.created_at,
    };
    let mut result = json!({
        "id": case.case.id, "goal": case.case.goal, "source": if records.transcript.is_some() { "transcript" } else { "telemetry" },
        "success": false, "strictSuccess": false, "scoredSuccess": false, "unscoredCriteria": [], "transcriptPath": records.transcript, "telemetryDb": records.telemetry,
    });
    match records.score() {
        Ok(score) => {
            let strict = score.success && score.unscored.is_empty();
            (result["success"], result["strictSuccess"], result["scoredSuccess"]) =
                (strict.into(), strict.into(), score.success.into());
            (result["unscoredCriteria"], result["score"]) = (json!(score.unscored), json!(score));
        }
        Err(error) => result["error"] = error.to_string().into(),
    }
    result
}

impl Records<'_> {
    fn score(&self) -> Result<Score, HarnessError> {
        let broken = at::<String>(&self.case.case_dir);
        let ending_file = self.case.case_dir.join(ENDING);
        let ending: Value = if ending_file.exists() { read_json(&ending_file)? } else { Value::Null };
        ending["error"].as_str().map_or(Ok(()), |error| Err(broken(error.into())))?;
        let log = self.case.case_dir.join(CALL_LOG);
        let has_log = log.exists() && !self.telemetry_only;
        let seen = if has_log { Some(CallLog::read(&log).map_err(at(&log))?) } else { self.events(&ending)? };
        if seen.is_none() && self.transcript.is_none() {
            return Err(broken("no relay has run for this case, so there is nothing to score".into()));
        }
        let (setup, mut calls): (Vec<LoggedCall>, Vec<LoggedCall>) =
            seen.into_iter().flatten().partition(|call| call.is_setup);
        if let Some(failed) = setup.iter().find(|call| call.is_error) {
            return Err(broken(format!("a page of the set-up did not open. {}", failed.result_text)));
        }
        self.case.case.site_failure(&calls).map_or(Ok(()), |cause| Err(broken(cause)))?;
        let ended =
            ending["status"].as_str().filter(|_| !self.telemetry_only).map(|status| status == "passed");
        let criteria = &self.case.case.success_criteria;
        let Some(path) = &self.transcript else {
            return Ok(criteria.score(Work { calls: &calls, has_outputs: has_log, finished: ended }));
        };
        let transcript = Transcript::read(&read_json(path)?)
            .ok_or_else(|| at(path)("it has neither `toolCalls` nor a list of entries"))?;
        let unseen = transcript.unseen(&mut calls);
        let mut score = criteria.score(Work {
            calls: &calls,
            has_outputs: true,
            finished: Some(transcript.finished && ended != Some(false)),
        });
        if !unseen.is_empty() {
            score.reasons.insert(
                0,
                format!("the transcript has calls that the relay never saw: {}", unseen.join(", ")),
            );
            score.success = false;
        }
        Ok(score)
    }

    /// The calls in the telemetry while the case ran. `None` if there is no such file.
    fn events(&self, ending: &Value) -> Result<Option<Vec<LoggedCall>>, HarnessError> {
        if !self.telemetry.exists() {
            return Ok(None);
        }
        let since = ending["startedAt"].as_str().unwrap_or(self.created_at);
        let events = Telemetry::open(&self.telemetry)
            .and_then(|telemetry| telemetry.since(since))
            .map_err(at(&self.telemetry))?;
        let in_time =
            |call: &LoggedCall| ending["finishedAt"].as_str().is_none_or(|end| call.time.as_str() <= end);
        Ok(Some(events.into_iter().filter_map(call_of).filter(in_time).collect()))
    }
}
