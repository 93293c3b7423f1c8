//! A handle on an element of any frame.

/// A node of one document.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Element {
    pub(crate) frame_id: String,
    pub(crate) document: u64,
    pub(crate) node: u64,
}
