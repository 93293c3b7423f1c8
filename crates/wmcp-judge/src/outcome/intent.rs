//! What a tool's name says that it does.

use wmcp_types::Tool;
use wmcp_types::text::{listed, words};

const ADDING: &str = "add append increment increase insert push create";
const REMOVING: &str = "remove delete clear reset cancel close hide dismiss empty discard drop undo filter search query archive logout stop";
const STEPPING: &str = "toggle undo redo next previous";

fn is_named(tool: &Tool, verbs: &str) -> bool {
    words(&tool.name).iter().any(|word| listed(verbs, word))
}

/// By its name, or by its description's first word.
pub(crate) fn adds(tool: &Tool) -> bool {
    let first_word = words(&tool.description).into_iter().next().unwrap_or_default();
    is_named(tool, ADDING) || listed(ADDING, first_word.trim_end_matches('s'))
}

pub(crate) fn removes(tool: &Tool) -> bool {
    is_named(tool, REMOVING)
}

/// What such a tool is given should be gone afterwards.
pub(crate) fn deletes(tool: &Tool) -> bool {
    is_named(tool, "remove delete")
}

/// Acting each time is all that such a tool is for.
pub(crate) fn steps(tool: &Tool) -> bool {
    is_named(tool, STEPPING)
}
