//! Runs an agent's program on each case.

use std::fs::File;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::timeout;
use wmcp_os::Shell;
use wmcp_os::process::{self, Tree};
use wmcp_types::NOT_FINISHED;

use super::agents::Invocation;
use super::{ENDING, HarnessError, Manifest, Prepared, Runner, Scoring, at, score, write, write_json};
use crate::report::Clock;
use crate::stopping::{never, note_unfinished, unless_stopped};

/// Between asking an agent to end, and killing it.
const GRACE: Duration = Duration::from_secs(5);

/// Without `scoring`, the runs are only made.
pub async fn run(
    manifest: &Manifest,
    runner: &Runner,
    scoring: Option<&Scoring>,
    on_run: &dyn Fn(&Value),
) -> Result<Value, HarnessError> {
    run_until(&never, manifest, runner, scoring, on_run).await
}

/// The same, with a partial report once `stop` returns.
pub async fn run_until(
    stop: &impl AsyncFn(),
    manifest: &Manifest,
    runner: &Runner,
    scoring: Option<&Scoring>,
    on_run: &dyn Fn(&Value),
) -> Result<Value, HarnessError> {
    let clock = Clock::start();
    let mut runs = Vec::new();
    for case in &manifest.cases {
        let run = run_case(stop, case, runner).await?;
        on_run(&run);
        runs.push(run);
    }
    let score = scoring.filter(|_| !runner.dry_run).map_or(Value::Null, |scoring| score(manifest, scoring));
    let mut fields = json!({
        "type": "harness-run", "harness": manifest.harness, "model": runner.model, "dryRun": runner.dry_run,
        "runFile": manifest.file(), "outDir": manifest.out_dir, "runs": runs, "score": score,
    });
    note_unfinished(&mut fields, &runs);
    Ok(clock.report(manifest.cases.len(), summary(&runs, &score), fields))
}

pub(crate) fn summary(runs: &[Value], score: &Value) -> Value {
    let count = |statuses: &[&str]| {
        runs.iter().filter(|run| statuses.iter().any(|status| run["status"] == *status)).count()
    };
    json!({
        "total": runs.len(), "passedProcess": count(&["passed"]), "failedProcess": count(&["failed", "timeout"]),
        "scoredSuccess": score["summary"]["scoredSuccess"], "strictSuccess": score["summary"]["strictSuccess"],
    })
}

async fn run_case(stop: &impl AsyncFn(), case: &Prepared, runner: &Runner) -> Result<Value, HarnessError> {
    let prompt = std::fs::read_to_string(&case.prompt_file).map_err(at(&case.prompt_file))?;
    let invocation = runner.invocation(case, &prompt)?;
    let quoted = |word: &str| Shell::Posix.quote(word);
    let words: Vec<String> =
        [&invocation.command].into_iter().chain(&invocation.args).map(|word| quoted(word)).collect();
    let variable = invocation.variable.map(|(name, value)| format!("{name}={value} ")).unwrap_or_default();
    let line = variable + &words.join(" ") + if invocation.prompt_on_stdin { " < prompt.md" } else { "" };
    write(
        &case.case_dir.join("runner-command.sh"),
        &format!("#!/bin/sh\ncd {} || exit\n{line}\n", quoted(&case.case_dir.to_string_lossy())),
    )?;
    let [stdout, stderr] = ["stdout", "stderr"]
        .map(|stream| case.case_dir.join(format!("{}-{stream}.txt", runner.agent.as_str())));
    let mut run = json!({
        "id": case.case.id, "harness": runner.agent.as_str(), "status": "dry_run", "command": invocation.command, "args": invocation.args,
        "cwd": case.case_dir, "commandLine": line, "stdoutFile": stdout, "stderrFile": stderr,
    });
    if runner.dry_run {
        return Ok(run);
    }
    let clock = Clock::start();
    run["startedAt"] = wmcp_store::now().into();
    match unless_stopped(stop, execute(case, &invocation, [&stdout, &stderr], runner.timeout)).await {
        None => {
            run["status"] = "failed".into();
            run["error"] = NOT_FINISHED.into();
        }
        Some(Ok((exit, timed_out))) => {
            run["status"] = if timed_out {
                "timeout"
            } else if exit.success() {
                "passed"
            } else {
                "failed"
            }
            .into();
            run["exitCode"] = exit.code().into();
            run["signal"] = process::signal_of(exit).into();
            run["timedOut"] = timed_out.into();
            if run["status"] == "failed" {
                run["error"] = format!(
                    "the agent's program failed ({exit}). See {} and {}",
                    stdout.display(),
                    stderr.display()
                )
                .into();
            }
        }
        Some(Err(error)) => {
            run["status"] = "failed".into();
            run["error"] = format!(
                "cannot start {}: {error}. Install it, or name it with --runner-command",
                invocation.command
            )
            .into();
        }
    }
    run["durationMs"] = clock.milliseconds().into();
    run["finishedAt"] = wmcp_store::now().into();
    remove_keys(&stdout)?;
    remove_keys(&stderr)?;
    write_json(&case.case_dir.join(ENDING), &run)?;
    Ok(run)
}

/// An agent prints its provider's errors, which may quote a key that it inherited.
fn remove_keys(path: &Path) -> Result<(), HarnessError> {
    let Ok(bytes) = std::fs::read(path) else { return Ok(()) };
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let keys = variables.filter(|(name, value)| {
        value.len() >= 8 && wmcp_schema::regex!("KEY$|TOKEN$|SECRET$|^GOOGLE_AI$").is_match(name)
    });
    write(
        path,
        &keys.fold(String::from_utf8_lossy(&bytes).into_owned(), |text, (name, key)| {
            text.replace(&key, &format!("${name}"))
        }),
    )
}

/// An agent and all that it started. They end with this, however the run does.
struct Agent(Tree);

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.ask_to_end();
    }
}

/// How it ended, and whether its time ran out.
async fn execute(
    case: &Prepared,
    invocation: &Invocation,
    [stdout, stderr]: [&Path; 2],
    limit: Duration,
) -> std::io::Result<(ExitStatus, bool)> {
    let stdin =
        if invocation.prompt_on_stdin { File::open(&case.prompt_file)?.into() } else { Stdio::null() };
    let mut command = Command::new(process::program(&invocation.command));
    command
        .args(&invocation.args)
        .envs(invocation.variable)
        .current_dir(&case.case_dir)
        .stdin(stdin)
        .stdout(File::create(stdout)?)
        .stderr(File::create(stderr)?);
    let (mut child, tree) = Tree::spawn(&mut command)?;
    let agent = Agent(tree);
    if let Ok(exit) = timeout(limit, child.wait()).await {
        return Ok((exit?, false));
    }
    agent.0.ask_to_end();
    let _ = timeout(GRACE, child.wait()).await;
    agent.0.kill();
    Ok((child.wait().await?, true))
}
