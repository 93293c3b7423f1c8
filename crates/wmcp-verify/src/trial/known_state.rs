//! A state of a site that any number of pages can be brought into.

use wmcp_types::Step;

/// Its login is the site's, whose session may be renewed at any load.
#[derive(Debug, Clone)]
pub(crate) struct KnownState {
    pub address: String,
    /// What happens after the load, in order.
    pub steps: Vec<Step>,
}

impl KnownState {
    pub fn then(&self, steps: &[Step]) -> Self {
        Self { steps: [&self.steps, steps].concat(), ..self.clone() }
    }

    /// Whether both begin with the same load of a page.
    pub fn loads_like(&self, other: &Self) -> bool {
        self.address == other.address
    }

    /// What takes a page from `earlier` to this state, if that lies on the way here.
    pub fn steps_since(&self, earlier: &Self) -> Option<&[Step]> {
        self.steps.strip_prefix(earlier.steps.as_slice()).filter(|_| self.loads_like(earlier))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn start() -> KnownState {
        KnownState { address: "http://localhost/".into(), steps: vec![Step::clicking("#a")] }
    }

    #[test]
    fn a_page_goes_on_only_to_a_state_that_lies_ahead_of_its_own() {
        let (first, call) = (start(), Step::new("add", json!({})));
        let later = first.then(std::slice::from_ref(&call));
        assert_eq!(later.steps_since(&first), Some(&[call][..]));
        assert_eq!(first.steps_since(&later), None);
        assert_eq!(KnownState { address: "http://localhost/b".into(), ..later }.steps_since(&first), None);
    }
}
