//! The script's side: QuickJS with its limits.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rquickjs::{CatchResultExt, Context, Ctx, Exception, Function, Runtime};
use serde_json::json;

/// How long a script may compute. Waiting for a page does not count.
const COMPUTING: Duration = Duration::from_secs(5);
const MEMORY_MEGABYTES: usize = 128;
const STACK_BYTES: usize = 4 << 20;
/// Of an input, or of the value that the script returns.
const MESSAGE_MEGABYTES: usize = 16;

/// Reads a script from standard input, and runs it. The thread's stack must be larger than 4 MB.
pub fn serve() {
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
        // The host is gone.
        std::process::exit(0);
    });
    let send = |line: &str| drop(writeln!(std::io::stdout(), "{line}"));
    if let Err(error) = run(answers, send, COMPUTING) {
        send(&json!({"type": "failed", "error": error}).to_string());
    }
}

/// The first of `answers` is the script, as a JSON string. An error is one that the script could not report itself.
fn run(answers: Receiver<String>, send: impl Fn(&str) + 'static, computing: Duration) -> Result<(), String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    runtime.set_memory_limit(MEMORY_MEGABYTES << 20);
    runtime.set_max_stack_size(STACK_BYTES);
    let deadline = Rc::new(Cell::new(Instant::now() + computing));
    let is_late = {
        let deadline = Rc::clone(&deadline);
        move || Instant::now() > deadline.get()
    };
    runtime.set_interrupt_handler(Some(Box::new(is_late.clone())));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(|context, promise, reason, is_handled| {
        if let Ok(note) = context.globals().get::<_, Function>("noteRejection") {
            let _ = note.call::<_, ()>((promise, reason, is_handled));
        }
    })));
    let receive = move |patience_ms: f64| {
        let started = Instant::now();
        let patience = Duration::try_from_secs_f64(patience_ms / 1000.0).unwrap_or(Duration::MAX);
        let answer = answers.recv_timeout(patience).ok();
        deadline.set(deadline.get() + started.elapsed());
        answer
    };
    let send = move |context: Ctx<'_>, line: String| {
        if line.len() > MESSAGE_MEGABYTES << 20 {
            return Err(Exception::throw_range(
                &context,
                &format!("the value is over {MESSAGE_MEGABYTES} MB"),
            ));
        }
        send(&line);
        Ok(())
    };
    let context = Context::full(&runtime).map_err(|error| error.to_string())?;
    let ending = context.with(|context| {
        let play = || {
            let start: Function = context.eval(concat!("(", include_str!("prelude.js"), ")"))?;
            let (send, receive) =
                (Function::new(context.clone(), send)?, Function::new(context.clone(), receive)?);
            let step: Function = start.call((send, receive, MEMORY_MEGABYTES))?;
            loop {
                while !is_late() && context.drain_jobs().is_err() {}
                if is_late() {
                    return Ok(false);
                }
                if !step.call::<_, bool>(())? {
                    return Ok(true);
                }
            }
        };
        play().catch(&context).map_err(|error| error.to_string())
    });
    match ending {
        Ok(true) => Ok(()),
        Err(error) if !is_late() => Err(format!(
            "the script was stopped, perhaps for using over {MEMORY_MEGABYTES} MB of memory: {error}"
        )),
        _ => Err(format!("the script computed for over {} seconds, and was stopped", computing.as_secs())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// The script's last message. Each of its calls gives its input back.
    fn ending_within(code: &str, computing: Duration) -> Result<Value, String> {
        let code = json!(code).to_string();
        let play = move || {
            let (sender, answers) = mpsc::channel();
            sender.send(code).unwrap();
            let last = Rc::new(Cell::new(Value::Null));
            let heard = Rc::clone(&last);
            let host = move |line: &str| {
                let message: Value = serde_json::from_str(line).unwrap();
                if message["type"] == "ask" {
                    let value = json!({"pageId": 1, "tools": [], "output": message["ask"]["input"]});
                    sender.send(json!({"id": message["id"], "value": value}).to_string()).unwrap();
                }
                heard.set(message);
            };
            run(answers, host, computing).map(|()| last.take())
        };
        std::thread::Builder::new().stack_size(STACK_BYTES * 4).spawn(play).unwrap().join().unwrap()
    }

    fn output(code: &str) -> Value {
        ending_within(code, COMPUTING * 10).unwrap()["output"].take()
    }

    fn error(code: &str) -> String {
        ending_within(code, COMPUTING * 10).map_or_else(|error| error, |ending| ending["error"].to_string())
    }

    #[test]
    fn a_script_has_no_way_out() {
        let names = "fetch require process document window std os XMLHttpRequest WebSocket scriptArgs";
        let code = format!("return '{names}'.split(' ').filter((name) => name in globalThis)");

        assert_eq!(output(&code), json!([]));
        assert!(error("await import('os')").contains("os"));
    }

    #[test]
    fn values_keep_their_digits_and_their_members() {
        let code = r#"const page = await open("a");
            const order = JSON.parse('{"id": 9007199254740993, "n": 2, "note": "9007199254740993 \\" 1"}');
            await new Promise((resolve) => setTimeout(resolve, 1));
            return [await page.call("echo", order), 10n ** 20n + 1n, new Set([1]), new Map([["a", 1]])];"#;
        let order = json!({"id": "9007199254740993", "n": 2, "note": "9007199254740993 \" 1"});

        assert_eq!(output(code), json!([order, "100000000000000000001", [1], {"a": 1}]));
    }

    #[test]
    fn a_script_runs_in_the_forms_that_models_write() {
        for code in [
            "```js\nreturn 1;\n```",
            "async () => { return 1 };",
            "async function () { return 1 }",
            "const late = Promise.reject(2); await page(1).call('a'); return late.catch(() => 1)",
        ] {
            assert_eq!(output(code), json!(1), "{code}");
        }
        assert!(error("setTimeout(() => { throw 'ran' }, 1)").contains("ran"));
    }

    #[test]
    fn a_failure_names_its_cause() {
        for (code, cause) in [
            ("const a = 1;\nnull.field", "line 2"),
            ("return (", "SyntaxError"),
            ("async function main() { await page(1).call('a'); throw 'lost' }\nmain()", "lost"),
            ("await page(1).call('a', { rows: page(1).call('b') })", "await"),
            ("return [page(1).call('a')]", "await"),
            ("open('a').call('b')", "await open"),
            ("throw { why: 1 }", "why"),
            ("await new Promise(() => {})", "never"),
            ("const f = () => f(); f()", "stack"),
            ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 24))", "128 MB"),
            ("const loop = {}; loop.loop = loop; return loop", "circular"),
        ] {
            assert!(error(code).contains(cause), "{code}: {}", error(code));
        }
    }

    #[test]
    fn no_loop_outlasts_the_limit() {
        for code in [
            "for (;;) try { for (;;); } catch {}",
            "for (;;) await null",
            "/(a+)+$/.test('a'.repeat(60) + '!')",
        ] {
            let ending = ending_within(code, Duration::from_millis(100));
            assert!(ending.as_ref().is_err_and(|error| error.contains("computed")), "{code}: {ending:?}");
        }
    }
}
