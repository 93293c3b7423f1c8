//! How many records one address may send in a minute. Addresses are kept in memory only.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);
const MOST_SENDERS: usize = 100_000;

pub struct RateLimit {
    per_minute: usize,
    window_began: Instant,
    sent: HashMap<IpAddr, usize>,
}

impl RateLimit {
    pub fn new(per_minute: usize) -> Self {
        Self { per_minute, window_began: Instant::now(), sent: HashMap::new() }
    }

    pub fn admits(&mut self, sender: IpAddr, records: usize, now: Instant) -> bool {
        if now.duration_since(self.window_began) >= WINDOW {
            self.window_began = now;
            self.sent = HashMap::new();
        }
        // One IPv6 host has a whole /64.
        let sender = match sender.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        if self.sent.len() >= MOST_SENDERS && !self.sent.contains_key(&sender) {
            return false;
        }
        let sent = self.sent.entry(sender).or_default();
        *sent = sent.saturating_add(records);
        *sent <= self.per_minute
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sender_has_its_own_share_of_each_minute() {
        let (mut limit, now) = (RateLimit::new(2), Instant::now());
        let mut admits = |sender: &str, records, at| limit.admits(sender.parse().unwrap(), records, at);
        assert!(admits("2001:db8::1", 2, now) && !admits("2001:db8::2", 1, now));
        assert!(admits("192.0.2.1", 1, now) && admits("2001:db8::1", 1, now + WINDOW));
    }
}
