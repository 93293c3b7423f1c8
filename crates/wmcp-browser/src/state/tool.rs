//! A tool of a frame.

use wmcp_types::Tool;

/// A tool that is registered now.
#[derive(Debug, Clone)]
pub struct LiveTool {
    pub tool: Tool,
    pub in_main_frame: bool,
    /// The security origin of its frame.
    pub origin: String,
    pub(crate) frame_id: String,
}

impl LiveTool {
    /// Tells frames apart, even two with one address.
    pub fn frame_id(&self) -> &str {
        &self.frame_id
    }
}
