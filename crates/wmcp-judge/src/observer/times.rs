//! Tells a reading of the clock from a time that is data, such as a due date.

use jiff::Timestamp;
use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::plain;

use super::change::Change;
use crate::recording::Time;

// All in seconds.
const HOUR: f64 = 3600.0;
/// Two readings of the clock in one check are no further apart than this.
const MOMENT: f64 = 120.0;
/// A time of writing lies no further back than this.
const RECENT: f64 = 2.0 * HOUR;
/// A number that lies further from now is not taken for a time.
const PLAUSIBLE: f64 = 400.0 * 24.0 * HOUR;
/// A larger epoch number counts milliseconds.
const LARGEST_IN_SECONDS: f64 = 1e11;

/// How many seconds after `now` an ISO time or an epoch number lies.
fn ahead(text: &str, now: Time) -> Option<f64> {
    let seconds = match text.parse::<f64>() {
        Ok(milliseconds) if milliseconds > LARGEST_IN_SECONDS => milliseconds / 1000.0,
        Ok(seconds) => seconds,
        Err(_) => text.parse::<Timestamp>().ok()?.as_second() as f64,
    };
    Some(seconds - now.0 as f64).filter(|ahead| ahead.abs() < PLAUSIBLE)
}

/// Whether a stored change is only the time of writing, or an expiry counted from it. `name` is that of its place.
pub(super) fn only_timestamps(name: &str, gone: &[Value], come: &[Value], now: Time) -> bool {
    let is_expiry = regex!(r"(?i)exp(ir|\b)|ttl|stale|valid|until|timeout|refresh").is_match(name);
    let is_refreshed = |new: f64| {
        gone.iter().filter_map(|old| ahead(&plain(old), now)).any(|old| (new - old).abs() < MOMENT)
    };
    let values = if come.is_empty() { gone } else { come };
    values.iter().map(plain).all(|text| match ahead(&text, now) {
        Some(ahead) => {
            come.is_empty() || (-RECENT..MOMENT).contains(&ahead) || is_expiry || is_refreshed(ahead)
        }
        None => {
            regex!(r"^(\w{3},? .{11,12} |[\d/.-]{8,10},? )?\d\d?:\d\d:\d\d(\s[AP]M| GMT.*)?$").is_match(&text)
        }
    })
}

/// The same for one value that replaced another, or none.
pub(crate) fn is_clock_reading(name: &str, before: Option<&Value>, after: &Value, now: Time) -> bool {
    only_timestamps(name, before.map_or(&[], std::slice::from_ref), std::slice::from_ref(after), now)
}

/// In seconds.
enum Mention {
    /// Counted from now.
    Dated(f64),
    /// Counted from midnight or noon.
    TimeOfDay(f64),
}

fn mentions(text: &str, now: Time) -> Vec<Mention> {
    let read = |found: regex::Captures<'_>| match found.get(1) {
        Some(dated) => ahead(dated.as_str(), now).map(Mention::Dated),
        None => {
            let (hours, minutes) = (found[2].parse::<f64>().ok()?, found[3].parse::<f64>().ok()?);
            Some(Mention::TimeOfDay(hours * HOUR + minutes * 60.0))
        }
    };
    let time = regex!(r"(\d{4}-\d\d-\d\dT[\d:.]+Z|\b1[6-9]\d{8}(?:\d{3})?\b)|\b(\d\d?):(\d\d)");
    time.captures_iter(text).filter_map(read).collect()
}

/// Whether a time that came is further from the one that went than the clock can have moved.
pub(crate) fn moves_a_time(before: &str, after: &str, now: Time) -> bool {
    let mut pairs = mentions(before, now).into_iter().zip(mentions(after, now));
    pairs.any(|(Mention::Dated(old) | Mention::TimeOfDay(old), new)| match new {
        Mention::Dated(new) => (new - old).abs() > MOMENT && new.abs() > MOMENT,
        Mention::TimeOfDay(new) => (new - old).rem_euclid(12.0 * HOUR) > MOMENT,
    })
}

/// Times and dates, which any call may refresh.
pub(crate) fn without_times(text: &str) -> String {
    regex!(r"(?i)\d{4}-\d\d-\d\dT[\d:.]+Z?|\b\d\d?[:.]\d\d[:.]\d\d([.,]\d+)?(\s?[ap]m)?|\b\d\d?:\d\d(\s?[ap]m)?|\b1[6-9]\d{8}(\d{3})?\b(\.\d+)?|\b[\d.]+ ?ms\b|\b\d+ ?\w+ ago\b")
        .replace_all(text, "")
        .into_owned()
}

/// The values that went and came, sorted and without their times.
fn timeless(change: &Change) -> [Vec<String>; 2] {
    [change.gone(), change.come()].map(|side| {
        let mut values: Vec<String> = side.iter().map(|text| without_times(text)).collect();
        values.sort();
        values
    })
}

/// Whether only a clock's reading changed. A time without seconds may be a booking's.
pub(crate) fn only_times_differ(change: &Change, now: Time) -> bool {
    if !regex!(r"\d:\d\d:\d\d|\d{10}").is_match(&change.after.to_string()) {
        return false;
    }
    let [gone, come] = timeless(change);
    gone == come && !moves_a_time(&change.before.to_string(), &change.after.to_string(), now)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: Time = Time(1_798_000_000);

    #[test]
    fn a_due_date_is_data_and_an_expiry_is_not() {
        let in_days = |days: i64| [json!((NOW.0 + days * 86_400) * 1000)];
        assert!(only_timestamps("savedAt", &in_days(-9), &in_days(0), NOW));
        assert!(only_timestamps("expires", &[], &in_days(7), NOW));
        assert!(only_timestamps("next", &in_days(7), &in_days(7), NOW));
        assert!(!only_timestamps("dueAt", &in_days(1), &in_days(2), NOW));
        assert!(moves_a_time("Starts 09:00", "Starts 09:30", NOW));
        assert!(!moves_a_time("Saved 12:59:59", "Saved 1:00:01", NOW));
    }
}
