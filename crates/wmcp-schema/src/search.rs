//! Searches with a JavaScript regular expression, in an engine that can be stopped.
//!
//! The limit is in steps and not in time, so that a test has the same outcome on every machine.

use std::cell::Cell;

use rquickjs::context::intrinsic::{Eval, RegExp, RegExpCompiler};
use rquickjs::{CatchResultExt, Context, Function, Runtime};
use wmcp_types::text::clip;

/// What all searches of one comparison may take together, besides the steps that their texts bring.
const STEPS: usize = 50_000_000;
const STEPS_PER_BYTE: usize = 10;
/// QuickJS asks whether to go on after this many.
const STEPS_PER_POLL: usize = 10_000;
const MEMORY_BYTES: usize = 1 << 30;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static ENGINE: rquickjs::Result<Context> = engine();
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern `{}` backtracks too much on this text, and was stopped. Simplify it: repetitions that nest or overlap, as in `(a+)+`, are the usual cause", clip(.0, 200))]
pub struct Runaway(String);

/// The steps that one comparison has left.
pub(crate) struct Allowance(usize);

impl Default for Allowance {
    fn default() -> Self {
        Self(STEPS)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Expression {
    /// Without its flags.
    pub source: String,
    flags: String,
}

impl Expression {
    /// The error is the engine's objection.
    pub fn new(source: &str, flags: &str) -> Result<Self, String> {
        let expression = Self { source: source.into(), flags: flags.into() };
        expression.search("", &mut Allowance::default()).map(|_| expression)
    }

    pub fn finds(&self, text: &str, allowance: &mut Allowance) -> Result<bool, Runaway> {
        self.search(text, allowance).map_err(|_| Runaway(self.source.clone()))
    }

    fn search(&self, text: &str, Allowance(steps): &mut Allowance) -> Result<bool, String> {
        STEPS_LEFT.set(*steps + text.len() * STEPS_PER_BYTE);
        let found = ENGINE.with(|engine| {
            engine.as_ref().map_err(ToString::to_string)?.with(|context| {
                let search = context.globals().get::<_, Function>("search");
                let found = search.and_then(|search| search.call((&self.source, &self.flags, text)));
                found.catch(&context).map_err(|error| error.to_string().lines().take(1).collect())
            })
        });
        *steps = STEPS_LEFT.get();
        found
    }
}

fn engine() -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_BYTES);
    let context = Context::custom::<(Eval, RegExpCompiler, RegExp)>(&runtime)?;
    context.with(|context| context.eval::<(), _>(include_str!("search.js")))?;
    runtime.set_interrupt_handler(Some(Box::new(|| {
        STEPS_LEFT.replace(STEPS_LEFT.get().saturating_sub(STEPS_PER_POLL)) == 0
    })));
    Ok(context)
}

/// A pattern that matches `text`, with or without the `u` flag.
pub fn escape_pattern(text: &str) -> String {
    crate::regex!(r"[\\^$.*+?()\[\]{}|/]").replace_all(text, r"\$0").into_owned()
}
