//! Beside each tape lies all that the judge makes of it. `WMCP_UPDATE_SNAPSHOTS=1` writes those files again.
//! `WMCP_TAPES` names another folder of tapes, such as those of a real app.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use wmcp_judge::check::{once, retry};
use wmcp_judge::outcome::Outcome;
use wmcp_judge::probe::{Controls, judge};
use wmcp_judge::recording::TapeEntry;
use wmcp_types::json::plain;
use wmcp_types::text::clip;

use crate::tape::{Tape, entries, folder};

fn transcript(path: &Path) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    let mut tape = Tape::default();
    let mut earlier: Vec<Outcome> = Vec::new();
    for entry in entries(path) {
        let recording = match entry {
            TapeEntry::Idle(idle) => {
                tape.noise.learn(&idle);
                continue;
            }
            TapeEntry::Reading(_) | TapeEntry::Answer(..) => continue,
            TapeEntry::Trial(recording) => *recording,
        };
        // A tool's first call stands as the control of those with another input.
        let first = earlier.iter().find(|first| first.tool.name == recording.tool.name);
        let control = first.filter(|first| first.input != recording.input);
        let outcome = tape.judge(recording, control.filter(|control| control.is_accepted()));
        describe(&outcome, &mut text)?;
        let verdict = once(&outcome);
        writeln!(text, "  once: {} {}", plain(&json!(verdict.code())), verdict.reason())?;
        let is_same_call =
            |last: &&Outcome| last.tool.name == outcome.tool.name && last.input == outcome.input;
        if let Some(first) = earlier.last().filter(is_same_call) {
            let verdict = retry(first, &outcome, &tape.noise);
            writeln!(text, "  retry: {} {}", plain(&json!(verdict.code())), verdict.reason())?;
        }
        if let Some(opening) = control {
            let judgement = judge(&outcome, Controls { opening, closing: None, errors_repeat: false });
            writeln!(text, "  as a probe: {} {}", plain(&json!(judgement.verdict())), judgement.reason())?;
        }
        earlier.push(outcome);
    }
    Ok(text)
}

fn describe(outcome: &Outcome, text: &mut String) -> std::fmt::Result {
    let result = outcome.result();
    let facts = [
        (outcome.acted(), "acted"),
        (outcome.is_accepted(), "accepted"),
        (outcome.is_sure_refusal(), "sure"),
        (outcome.is_quiet_refusal(), "quiet"),
    ];
    let facts: Vec<&str> = facts.into_iter().filter(|(holds, _)| *holds).map(|(_, fact)| fact).collect();
    writeln!(text, "{} {}", outcome.tool.name, clip(&outcome.input.to_string(), 80))?;
    writeln!(text, "  {} by {} {facts:?}", result.claim.as_str(), plain(&json!(result.claim_basis)))?;
    for effect in &result.effects {
        writeln!(text, "    {}", json!(effect))?;
    }
    for gap in &result.unobserved {
        writeln!(text, "    unobserved: {gap}")?;
    }
    Ok(())
}

#[test]
fn each_tape_is_judged_as_its_snapshot_says() {
    let folder = std::env::var_os("WMCP_TAPES").map_or_else(folder, PathBuf::from);
    let tapes: Vec<PathBuf> =
        glob::glob(&format!("{}/**/*.jsonl", folder.display())).unwrap().flatten().collect();
    assert!(!tapes.is_empty(), "{} has no tapes", folder.display());
    let mut differences = Vec::new();
    for tape in tapes {
        let (snapshot, judged) = (tape.with_extension("txt"), transcript(&tape).unwrap());
        if std::env::var_os("WMCP_UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&snapshot, &judged).unwrap();
        }
        let kept = std::fs::read_to_string(&snapshot).unwrap_or_default();
        if kept != judged {
            let (line, (was, is)) = (1..)
                .zip(kept.lines().zip(judged.lines()))
                .find(|(_, (was, is))| was != is)
                .unwrap_or_default();
            differences.push(format!("{}:{line}\n- {was}\n+ {is}", snapshot.display()));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
