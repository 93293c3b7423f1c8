//! A state of a site that any number of pages can be brought into.

use std::sync::Arc;

use wmcp_browser::StorageState;
use wmcp_types::Step;

#[derive(Debug, Clone)]
pub(crate) struct KnownState {
    /// A page is bound to the login that it was opened with, so two are the same only if they are one value.
    pub login: Arc<Login>,
    pub address: String,
    /// What happens after the load, in order.
    pub steps: Vec<Step>,
}

/// Who the page is opened as.
#[derive(Debug)]
pub(crate) struct Login {
    pub headers: Vec<(String, String)>,
    /// Cookies, local storage and IndexedDB.
    pub storage: Arc<StorageState>,
}

impl KnownState {
    pub fn then(&self, steps: &[Step]) -> Self {
        Self { steps: [&self.steps, steps].concat(), ..self.clone() }
    }

    /// Whether both begin with the same load of a page.
    pub fn loads_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.login, &other.login) && self.address == other.address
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
        let login = Arc::new(Login { headers: Vec::new(), storage: Arc::default() });
        KnownState { login, address: "http://localhost/".into(), steps: vec![Step::clicking("#a")] }
    }

    #[test]
    fn a_page_goes_on_only_to_a_state_that_lies_ahead_of_its_own() {
        let (first, call) = (start(), Step::new("add", json!({})));
        let later = first.then(std::slice::from_ref(&call));
        assert_eq!(later.steps_since(&first), Some(&[call][..]));
        assert_eq!(first.steps_since(&later), None);
        assert_eq!(later.steps_since(&start()), None);
        assert_eq!(KnownState { address: "http://localhost/b".into(), ..later }.steps_since(&first), None);
    }
}
