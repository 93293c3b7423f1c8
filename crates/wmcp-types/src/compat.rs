//! Released items that wmcp itself no longer uses.

use crate::{Delivery, Effect, Tier};

impl Effect {
    /// Whether it is stored, shown, or an accepted write. Whether a call acted is for `wmcp-judge` to say.
    pub fn is_act(&self) -> bool {
        match self.tier {
            Tier::Stored => true,
            Tier::Sent => {
                self.write && matches!(self.delivery, Some(Delivery::Accepted | Delivery::AckDropped))
            }
            Tier::Shown => !self.filled,
            Tier::Announced => false,
        }
    }
}
