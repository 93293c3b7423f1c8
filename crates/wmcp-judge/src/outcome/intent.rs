//! What a tool's name says that it does.

use wmcp_schema::regex;
use wmcp_types::Tool;
use wmcp_types::text::{listed, words};

const ADDING: &str = "add append increment increase insert push create";
const REMOVING: &str = "remove delete clear reset cancel close hide dismiss empty discard drop undo filter search query archive logout stop";
const STEPPING: &str = "toggle undo redo next previous";

fn is_named(tool: &Tool, verbs: &str) -> bool {
    words(&tool.name).iter().any(|word| listed(verbs, word))
}

/// By its name, or by its description's first word.
pub fn adds(tool: &Tool) -> bool {
    let first_word = words(&tool.description).into_iter().next().unwrap_or_default();
    is_named(tool, ADDING) || listed(ADDING, first_word.trim_end_matches('s'))
}

pub(crate) fn removes(tool: &Tool) -> bool {
    is_named(tool, REMOVING)
}

pub(crate) fn sets(tool: &Tool) -> bool {
    is_named(tool, "set update")
}

/// What such a tool is given should be gone afterwards.
pub(crate) fn deletes(tool: &Tool) -> bool {
    is_named(tool, "remove delete")
}

/// Acting each time is all that such a tool is for.
pub fn steps(tool: &Tool) -> bool {
    is_named(tool, STEPPING)
}

/// Whether a text speaks of deleting, in any of the languages that replies are read in.
pub fn speaks_of_deleting(text: &str) -> bool {
    let stems = regex!(
        r"\b(delet|remov|destroy|eras|purg|discard|trash|wipe|elimin|borra|supprim|efface|retire|l(ö|oe|o)sch|entfern|exclu|apaga|cancell[ai]\b|rimuov|verwijder|usu[nńw]|smaza|radera|slett?|poista|hapus|sil\b|xóa)|удал|видал|删除|刪除|移除|削除|삭제"
    );
    stems.is_match(&words(text).join(" "))
}
