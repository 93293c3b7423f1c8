//! The result of judging one call, or two.

use wmcp_types::{CheckVerdict, Code};

use super::advice::Advice;
use super::doubt::Doubt;

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    /// With any code but `INCONCLUSIVE`, and the reason.
    Decided(Code, String),
    Inconclusive(Doubt, Option<Advice>),
}

impl Verdict {
    pub(super) fn decided(code: Code, reason: impl Into<String>) -> Self {
        Self::Decided(code, reason.into())
    }

    pub fn code(&self) -> Code {
        match self {
            Self::Decided(code, _) => *code,
            Self::Inconclusive(..) => Code::Inconclusive,
        }
    }

    pub fn doubt(&self) -> Option<&Doubt> {
        match self {
            Self::Decided(..) => None,
            Self::Inconclusive(doubt, _) => Some(doubt),
        }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Decided(_, reason) => reason.clone(),
            Self::Inconclusive(doubt, None) => doubt.to_string(),
            Self::Inconclusive(doubt, Some(advice)) => format!("{doubt}; {advice}"),
        }
    }

    /// An audit has no `--watch`, so its advice names the command that has.
    pub(crate) fn reason_in_audit(&self) -> String {
        match self {
            Self::Inconclusive(doubt, Some(advice)) => format!("{doubt}; wmcp check with {advice}"),
            _ => self.reason(),
        }
    }
}

impl From<Doubt> for Verdict {
    fn from(doubt: Doubt) -> Self {
        Self::Inconclusive(doubt, None)
    }
}

impl From<Verdict> for CheckVerdict {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict.code(), verdict.reason())
    }
}
