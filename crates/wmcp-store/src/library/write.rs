//! Changes the library so that a kill at any moment leaves each tool whole: the old one, or the new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use wmcp_types::Spec;

use super::replace::replace;
use super::{
    BODY_FILE, Library, ORIGIN_FILE, SPEC_FILE, Saved, folder_of, is_named_exactly, refuse_link, slugs,
};
use crate::StoreError;
use crate::error::InFile;

/// Where folders are put together. Git ignores it.
const STAGING: &str = ".staging";
/// A staged folder this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

fn write_through(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
}

fn spec_text(spec: &Spec, body: &str) -> String {
    let proof_hash = spec.last_verified.map(|_| super::proof_hash(spec, body));
    format!("{:#}\n", serde_json::json!(Spec { version: super::spec::VERSION, proof_hash, ..spec.clone() }))
}

/// A new folder with these files, on the library's file system.
fn stage(root: &Path, files: &[(&str, &str)]) -> Result<TempDir, StoreError> {
    let staging = root.join(STAGING);
    refuse_link(&staging)?;
    let make = || {
        fs::create_dir_all(&staging)?;
        fs::write(staging.join(".gitignore"), "*\n")?;
        let is_abandoned = |entry: &fs::DirEntry| {
            entry
                .metadata()
                .and_then(|about| about.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED))
        };
        fs::read_dir(&staging)?
            .flatten()
            .filter(is_abandoned)
            .for_each(|entry| drop(fs::remove_dir_all(entry.path())));
        let folder = tempfile::tempdir_in(&staging)?;
        files
            .iter()
            .try_for_each(|(name, text)| write_through(&folder.path().join(name), text))
            .map(|()| folder)
    };
    refuse_link(&staging.join(".gitignore"))?;
    make().in_file(root)
}

/// The origin's folder, which is made if there is none.
fn claim_folder(root: &Path, origin: &str) -> Result<PathBuf, StoreError> {
    for slug in slugs(origin) {
        if let Some(folder) = folder_of(root, origin) {
            return Ok(folder);
        }
        // This fails if another origin has the slug.
        let _ = fs::rename(stage(root, &[(ORIGIN_FILE, origin)])?.path(), root.join(slug));
    }
    folder_of(root, origin).ok_or_else(|| StoreError::Tool {
        path: root.into(),
        problem: format!("no folder could be made for {origin}"),
    })
}

impl Library {
    /// Returns the tool's folder.
    pub fn save(&self, origin: &str, spec: &Spec, body: &str) -> Result<PathBuf, StoreError> {
        let root = &self.roots[0];
        let folder = claim_folder(root, origin)?.join(&spec.name);
        if folder.is_dir() && !is_named_exactly(&folder) {
            let problem = "another tool's name differs only in case, which this file system ignores".into();
            return Err(StoreError::Tool { path: folder, problem });
        }
        let staged = stage(root, &[(SPEC_FILE, &spec_text(spec, body)), (BODY_FILE, body)])?;
        // What else a person keeps in the tool's folder stays.
        for entry in fs::read_dir(refuse_link(&folder)?).into_iter().flatten().flatten() {
            if ![SPEC_FILE, BODY_FILE].iter().any(|own| entry.file_name() == *own) {
                link_tree(&entry.path(), &staged.path().join(entry.file_name())).in_file(&entry.path())?;
            }
        }
        fs::rename(staged.path(), &folder)
            .or_else(|error| if folder.is_dir() { replace(staged.path(), &folder) } else { Err(error) })
            .in_file(&folder)?;
        Ok(folder)
    }

    /// Notes a proof in the spec, unless the tool has been replaced meanwhile.
    pub fn stamp(&self, proved: &Saved, time: i64) -> Result<(), StoreError> {
        let root = proved
            .folder
            .ancestors()
            .nth(2)
            .filter(|_| self.tool(&proved.origin, &proved.spec.name).as_ref() == Some(proved));
        let Some(root) = root else { return Ok(()) };
        let staged = stage(
            root,
            &[(
                SPEC_FILE,
                &spec_text(&Spec { last_verified: Some(time), ..proved.spec.clone() }, &proved.body),
            )],
        )?;
        fs::rename(staged.path().join(SPEC_FILE), proved.folder.join(SPEC_FILE)).in_file(&proved.folder)
    }

    /// False if there was no such tool.
    pub fn delete(&self, origin: &str, name: &str) -> Result<bool, StoreError> {
        let folders: Vec<PathBuf> = self.folders_of(origin, name).collect();
        for (folder, root) in folders.iter().filter_map(|folder| Some((folder, folder.ancestors().nth(2)?))) {
            fs::rename(folder, stage(root, &[])?.path().join(name)).in_file(folder)?;
        }
        Ok(!folders.is_empty())
    }
}

fn link_tree(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() || !from.is_dir() {
        return fs::hard_link(from, to);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?
        .try_for_each(|entry| entry.and_then(|entry| link_tree(&entry.path(), &to.join(entry.file_name()))))
}
