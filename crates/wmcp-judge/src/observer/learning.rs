//! Learns the noise of a page from a recording of it with no call.

use wmcp_types::recording::Observed;

use super::noise::Noise;
use super::{shown, stored};

impl Noise {
    pub fn learn(&mut self, idle: &Observed) {
        for later in idle.glimpses.iter().chain(&idle.after) {
            shown::learn(self, &idle.before, later);
        }
        if let Some(after) = &idle.after {
            stored::learn(self, &idle.before, after);
        }
        for request in &idle.requests {
            self.add_request(request);
        }
    }
}
