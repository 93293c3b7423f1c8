//! Puts a new folder where a tool's is. Where that takes two steps, as on Windows, a kill between them is undone later.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::name_of;

/// Before the name of a folder that has been moved aside. The dot hides it.
const ASIDE: &str = ".replaced-";

pub(super) fn replace(new: &Path, old: &Path) -> io::Result<()> {
    match wmcp_os::files::exchange(new, old) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => replace_in_steps(new, old),
        exchanged => exchanged,
    }
}

fn aside(folder: &Path) -> PathBuf {
    folder.with_file_name(format!("{ASIDE}{}", name_of(folder)))
}

/// The old folder ends where the new one was, as in an exchange.
fn replace_in_steps(new: &Path, old: &Path) -> io::Result<()> {
    let aside = aside(old);
    fs::rename(old, &aside)?;
    let moved = fs::rename(new, old);
    let _ = fs::rename(&aside, if moved.is_ok() { new } else { old });
    moved
}

/// Ends what was cut short in an origin's folder: a tool that is only aside comes back, and one that was replaced goes.
pub(super) fn recover(origin_folder: &Path) {
    for entry in fs::read_dir(origin_folder).into_iter().flatten().flatten() {
        let name = name_of(&entry.path());
        let Some(tool) = name.strip_prefix(ASIDE).map(|name| origin_folder.join(name)) else { continue };
        let _ = if tool.exists() { fs::remove_dir_all(entry.path()) } else { fs::rename(entry.path(), tool) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_whole_after_each_step() {
        let origin = tempfile::tempdir().unwrap();
        let [tool, staged] = ["tool", "staged"].map(|name| origin.path().join(name));
        let make = |folder: &Path, body| {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join("body.js"), body).unwrap();
        };
        let recovered = || {
            recover(origin.path());
            assert!(!aside(&tool).exists());
            fs::read_to_string(tool.join("body.js")).unwrap()
        };

        make(&aside(&tool), "first");
        assert_eq!(recovered(), "first");
        make(&aside(&tool), "older");
        assert_eq!(recovered(), "first");
        assert!(replace_in_steps(&staged, &tool).is_err());
        assert_eq!(recovered(), "first");
        make(&staged, "second");
        replace_in_steps(&staged, &tool).unwrap();
        assert_eq!(recovered(), "second");
    }
}
