//! How the servers that a call asked were faring.

use std::fmt;

use wmcp_types::net::{origin_of, without_query};
use wmcp_types::recording::Request;

use super::sent::is_analytics;

/// One request of the call, and how it was answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Served {
    /// Without its query.
    pub address: String,
    /// `None` if no answer came.
    pub status: Option<u16>,
}

impl Served {
    pub(super) fn all(requests: &[Request]) -> Vec<Self> {
        let served =
            |request: &Request| Self { address: without_query(&request.url).into(), status: request.status };
        requests.iter().filter(|request| !is_analytics(request)).map(served).collect()
    }

    /// The server was down, broken or too busy, as it may be for any input.
    fn has_failed(&self) -> bool {
        matches!(self.status, None | Some(408 | 429 | 500..))
    }

    /// An error in the server's own code, which an input can cause.
    pub fn is_internal_error(&self) -> bool {
        self.status == Some(500)
    }

    /// Whether it failed on a server that worked for `others`. What failed for them too makes no difference.
    pub fn failed_unlike(&self, others: &[Self]) -> bool {
        let origin = origin_of(&self.address);
        self.has_failed()
            && others.iter().any(|other| !other.has_failed() && origin_of(&other.address) == origin)
            && !others.iter().any(|other| other.has_failed() && other.address == self.address)
    }
}

impl fmt::Display for Served {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{} answered with HTTP {status}", self.address),
            None => write!(f, "{} gave no answer", self.address),
        }
    }
}
