//! The screenshots of failures, as files.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wmcp_types::Failure;

use crate::error::ProjectError;
use crate::files;

pub struct Screenshots<'a> {
    folder: &'a Path,
    saved: Vec<PathBuf>,
}

impl<'a> Screenshots<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, saved: Vec::new() }
    }

    /// Puts the name of its file in place of the image that a failure holds.
    pub fn save(&mut self, name: &str, failure: &mut Failure) -> Result<(), ProjectError> {
        let Some(image) = failure.image.take().and_then(|image| STANDARD.decode(image).ok()) else {
            return Ok(());
        };
        let words: Vec<&str> = name
            .split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let stem = words.join("-").to_lowercase();
        let stem = &stem[..stem.floor_char_boundary(150)];
        let named = |number: usize| {
            self.folder.join(if number == 1 { format!("{stem}.png") } else { format!("{stem}-{number}.png") })
        };
        let path = (1..).map(named).find(|path| !self.saved.contains(path)).unwrap_or_default();
        self.saved.push(path.clone());
        files::write(&path, &image)?;
        failure.screenshot = Some(wmcp_os::paths::portable(&path));
        Ok(())
    }
}
