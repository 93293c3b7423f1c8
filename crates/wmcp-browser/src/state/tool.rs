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
    /// The browser's id of this registration. Chromium 156 gives none.
    pub(crate) id: Option<String>,
}

impl LiveTool {
    /// Tells frames apart, even two with one address.
    pub fn frame_id(&self) -> &str {
        &self.frame_id
    }

    pub(crate) fn is(&self, frame_id: &str, name: &str) -> bool {
        self.frame_id == frame_id && self.tool.name == name
    }
}
