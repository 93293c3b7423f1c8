//! What went wrong with a request, and when to send it again.

use std::time::Duration;

use genai::webc;
use serde_json::Value;
use wmcp_types::text::clip;

pub(super) const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub(super) struct Trouble {
    pub cause: String,
    pub outlook: Outlook,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outlook {
    /// It may work later, after the time that the provider asked for, if it did.
    Passing(Option<Duration>),
    /// This request will never work.
    Refused,
    /// No request will, as with a wrong key or model.
    Hopeless,
}

impl Trouble {
    pub fn refused(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), outlook: Outlook::Refused }
    }

    /// A reply that came with a good status and is no answer.
    pub fn no_answer(body: &Value) -> Self {
        Self::refused(format!("its reply holds no answer: {}", said(&body.to_string())))
    }

    /// The client's own messages quote the whole request, so none of them is used where one could.
    pub fn of(error: &genai::Error) -> Self {
        let web = match error {
            genai::Error::WebModelCall { webc_error, .. }
            | genai::Error::WebAdapterCall { webc_error, .. } => webc_error,
            genai::Error::ChatResponseGeneration { response_body, .. } => {
                return Self::no_answer(response_body);
            }
            other => return Self::refused(other.to_string().lines().next().unwrap_or_default()),
        };
        match web {
            webc::Error::ResponseFailedStatus { status, body, headers } => Self {
                cause: format!("HTTP {}: {}", status.as_u16(), said(body)),
                outlook: match status.as_u16() {
                    408 | 409 | 429 | 500.. => Outlook::Passing(wmcp_http::asked_pause(headers)),
                    300..=399 | 401..=405 => Outlook::Hopeless,
                    _ => Outlook::Refused,
                },
            },
            webc::Error::Reqwest(error) => {
                let root =
                    std::iter::successors(std::error::Error::source(error), |cause| cause.source()).last();
                let host = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
                let cause = format!(
                    "no answer came from {host}: {}",
                    root.map(ToString::to_string).unwrap_or_default()
                );
                Self {
                    cause,
                    outlook: if error.is_timeout() { Outlook::Refused } else { Outlook::Passing(None) },
                }
            }
            webc::Error::ResponseFailedNotJson { body, .. }
            | webc::Error::ResponseFailedInvalidJson { body, .. } => {
                Self::refused(format!("its reply is not JSON, so check its address: {}", said(body)))
            }
            other => Self::refused(other.to_string()),
        }
    }

    /// How long to wait after attempt number `attempt`, from 1. `None` to give up.
    pub fn pause(&self, attempt: u32) -> Option<Duration> {
        let Outlook::Passing(asked) = self.outlook else { return None };
        Some(asked.unwrap_or(FIRST_PAUSE * 2u32.pow(attempt - 1)))
            .filter(|pause| attempt < ATTEMPTS && *pause <= LONGEST_PAUSE)
    }
}

/// The message in an error's body. It is cut late enough for a key in it to be found whole.
fn said(body: &str) -> String {
    let json = wmcp_types::json::parse(body).unwrap_or_default();
    let message = ["/error/message", "/0/error/message", "/error", "/message"]
        .iter()
        .find_map(|pointer| json.pointer(pointer)?.as_str());
    clip(message.unwrap_or(body).trim(), 20_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_and_end() {
        let pauses = |asked| {
            (1..=5)
                .map(|attempt| {
                    Trouble { cause: String::new(), outlook: Outlook::Passing(asked) }
                        .pause(attempt)
                        .map(|pause| pause.as_millis())
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(pauses(None), [Some(400), Some(800), Some(1600), Some(3200), None]);
        assert_eq!(pauses(Some(Duration::from_secs(9)))[0], Some(9000));
        assert_eq!(pauses(Some(Duration::from_secs(3600)))[0], None);
    }
}
