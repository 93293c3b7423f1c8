//! Custom tools on disk: `<root>/<origin-slug>/<name>/{spec.json,body.js}`, beside an `origin.txt`.

mod choice;
mod marks;
mod replace;
mod spec;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wmcp_types::{Skipped, Spec};

pub use self::choice::{Choice, trust};
pub use self::marks::{LastFailure, Marks};
pub use self::spec::{BadSpec, check_body, read_spec};
use crate::StoreError;
use crate::error::InFile;

const ORIGIN_FILE: &str = "origin.txt";
const SPEC_FILE: &str = "spec.json";
const BODY_FILE: &str = "body.js";

/// A tool is saved in the first root, and found in the first that has it.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Library {
    roots: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Saved {
    pub origin: String,
    pub spec: Spec,
    pub body: String,
    pub folder: PathBuf,
}

fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))[..12].to_owned()
}

/// The folders that an origin may have: its host's, or else one that no other origin can share.
fn slugs(origin: &str) -> [String; 2] {
    let host =
        url::Url::parse(origin).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    let slug = host.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    [slug.clone(), format!("{slug}_{}", digest(origin))]
}

/// A link could lead out of the library, to code that nobody put there.
fn refuse_link(path: &Path) -> Result<&Path, StoreError> {
    match path.is_symlink() {
        true => Err(StoreError::Tool { path: path.into(), problem: "it is a symbolic link".into() }),
        false => Ok(path),
    }
}

fn read_text(path: &Path) -> Result<String, StoreError> {
    Ok(wmcp_types::text::decode(&fs::read(refuse_link(path)?).in_file(path)?))
}

/// The origin that a folder is for.
fn origin_of(folder: &Path) -> Option<String> {
    Some(
        read_text(&refuse_link(folder).ok()?.join(ORIGIN_FILE)).ok()?.trim().trim_end_matches('/').to_owned(),
    )
}

fn folder_of(root: &Path, origin: &str) -> Option<PathBuf> {
    slugs(origin)
        .into_iter()
        .map(|slug| root.join(slug))
        .find(|folder| origin_of(folder).as_deref() == Some(origin))
        .inspect(|folder| replace::recover(folder))
}

/// The entries of a folder, by name. Hidden ones are left out.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = all
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    paths.sort();
    paths
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// On macOS and Windows, `Pay` opens the folder `pay` too.
fn is_named_exactly(folder: &Path) -> bool {
    let mut siblings =
        folder.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    siblings.any(|entry| entry.path() == folder)
}

fn load(origin: &str, folder: &Path) -> Result<Saved, StoreError> {
    let bad = |problem: String| StoreError::Tool { path: folder.into(), problem };
    let text = read_text(&refuse_link(folder)?.join(SPEC_FILE))?;
    let value = wmcp_types::json::parse(&text)
        .map_err(|error| bad(format!("{SPEC_FILE} is not valid JSON: {error}")))?;
    let spec = read_spec(value).map_err(|error| bad(error.to_string()))?;
    let body = read_text(&folder.join(BODY_FILE))?;
    check_body(&body).map_err(|error| bad(error.to_string()))?;
    if spec.name != name_of(folder) {
        return Err(bad(format!("its spec has another name, `{}`", spec.name)));
    }
    Ok(Saved { origin: origin.into(), spec, body, folder: folder.into() })
}

/// Stands for what a proof rests on. Line endings are left out, since git may change them.
fn proof_hash(spec: &Spec, body: &str) -> String {
    let lines: Vec<&str> = body.trim().lines().collect();
    digest(&serde_json::json!([lines, spec.input_schema, spec.annotations, spec.fixture_input]).to_string())
}

impl Saved {
    /// When it was last proved, unless it has been edited since.
    pub fn proved_at(&self) -> Option<i64> {
        let is_unedited =
            self.spec.proof_hash.as_ref().is_none_or(|hash| *hash == proof_hash(&self.spec, &self.body));
        // agent-webmcp stamps a tool that it has only loaded.
        self.spec.last_verified.filter(|_| is_unedited && !self.spec.fixtures().is_empty())
    }
}

impl Library {
    pub fn at(root: PathBuf) -> Self {
        Self { roots: vec![root] }
    }

    /// The tools of exactly this origin, and those whose files cannot be used.
    pub fn tools(&self, origin: &str) -> (Vec<Saved>, Vec<Skipped>) {
        let (mut tools, mut skipped, mut names) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
        let folders =
            self.roots.iter().filter_map(|root| folder_of(root, origin)).flat_map(|folder| entries(&folder));
        for folder in folders.filter(|folder| names.insert(name_of(folder))) {
            match load(origin, &folder) {
                Ok(saved) => tools.push(saved),
                Err(error) => skipped.push(Skipped { name: name_of(&folder), reason: error.to_string() }),
            }
        }
        (tools, skipped)
    }

    pub fn tool(&self, origin: &str, name: &str) -> Option<Saved> {
        load(origin, &self.folders_of(origin, name).next()?).ok()
    }

    fn folders_of(&self, origin: &str, name: &str) -> impl Iterator<Item = PathBuf> {
        let roots = self.roots.iter().filter(|_| spec::is_name(name));
        roots
            .filter_map(move |root| folder_of(root, origin))
            .map(move |folder| folder.join(name))
            .filter(|folder| folder.is_dir() && is_named_exactly(folder))
    }

    /// Every origin that has a folder.
    pub fn origins(&self) -> Vec<String> {
        let found = self.roots.iter().flat_map(|root| entries(root)).filter_map(|folder| origin_of(&folder));
        found.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}
