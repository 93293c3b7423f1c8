//! Why a test goes no further.

use wmcp_types::{Comparison, Failure, TestOutcome};

use crate::error::VerifyError;

/// Why a test goes no further.
#[derive(Debug, Clone)]
pub struct Stop {
    pub outcome: TestOutcome,
    pub failure: Box<Failure>,
}

impl Stop {
    fn new(outcome: TestOutcome, message: String) -> Self {
        Self { outcome, failure: Box::new(Failure { message, ..Failure::default() }) }
    }

    /// The site did not do what was expected.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(TestOutcome::Failed, message.into())
    }

    /// There is no telling.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(TestOutcome::Error, message.into())
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(TestOutcome::Skipped, reason.into())
    }

    pub fn comparing(
        mut self,
        expected: impl Into<serde_json::Value>,
        actual: impl Into<serde_json::Value>,
    ) -> Self {
        self.failure.comparison = Some(Comparison { expected: expected.into(), actual: actual.into() });
        self
    }

    /// Names the step and the line, unless a closer one is known.
    pub fn at(mut self, step: &str, line: Option<u64>) -> Self {
        self.failure.line = self.failure.line.or(line);
        if self.failure.step.is_empty() {
            self.failure.step = step.into();
        }
        self
    }
}

impl<E: Into<VerifyError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::error(error.into().to_string())
    }
}
