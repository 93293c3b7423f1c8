//! Which members of an `enum` do less than the others, where no reader shows the record.

use serde_json::Value;
use wmcp_types::Claim;

use crate::outcome::Outcome;

/// Of calls that differ in the field at `path`, the members that claimed success each time and never acted as
/// another did. `None` if none acted.
pub fn idle_members(calls: &[Outcome], path: &str) -> Option<Vec<Value>> {
    let strength = |call: &Outcome| {
        let has_written = call.state_changes().any(|edit| edit.is_data()) || call.reached_server();
        u8::from(has_written)
            + u8::from(has_written || call.state_changes().next().is_some() || call.landing.is_some())
    };
    let strongest =
        calls.iter().filter(|call| call.is_accepted()).map(strength).max().filter(|most| *most > 0)?;
    let mut idle: Vec<Value> = Vec::new();
    for member in calls.iter().filter_map(|call| call.input.pointer(path)) {
        let mut own = calls.iter().filter(|call| call.input.pointer(path) == Some(member));
        if !idle.contains(member)
            && own.all(|call| call.reading.claim == Claim::Success && strength(call) < strongest)
        {
            idle.push(member.clone());
        }
    }
    Some(idle)
}
