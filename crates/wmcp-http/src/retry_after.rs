//! How long a server has asked a client to wait.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;

/// From `Retry-After`, or from the `Retry-After-Ms` of some providers of models.
pub fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    pause_from(headers, Timestamp::now())
}

fn pause_from(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.trim().parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
        Some(date.timestamp().duration_since(now).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now: Timestamp = "2027-01-08T12:00:00Z".parse().unwrap();
        let asked = |value: &str| {
            pause_from(&HeaderMap::from_iter([("retry-after".parse().unwrap(), value.parse().unwrap())]), now)
        };
        assert_eq!(asked("7"), Some(Duration::from_secs(7)));
        assert_eq!(asked("Fri, 08 Jan 2027 12:00:30 GMT"), Some(Duration::from_secs(30)));
        assert_eq!(asked("soon"), None);
    }
}
