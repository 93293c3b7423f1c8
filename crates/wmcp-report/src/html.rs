//! One HTML file that loads nothing. Its policy lets only its own script run.

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use sha2::{Digest as _, Sha256};

use crate::digest::{Digest, Item, Tone};

const SCRIPT: &str = include_str!("../templates/report.js");
/// The inspector has these colours too.
pub const THEME: &str = include_str!("../templates/theme.css");
const STYLE: &str = include_str!("../templates/report.css");
/// So many of the gravest items are open at first.
const OPEN_ITEMS: usize = 3;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'d> {
    digest: &'d Digest,
    items: Vec<(usize, &'d Item)>,
    /// Each label with its tone and its count.
    labels: IndexMap<&'d str, (Tone, usize)>,
    groups: Vec<&'d str>,
    script_hash: String,
}

impl Page<'_> {
    fn is_open(&self, item: &Item, position: &usize) -> bool {
        self.items.len() == 1 || (*position < OPEN_ITEMS && item.tone == Tone::Bad)
    }
}

pub(crate) fn render(digest: &Digest) -> String {
    let (items, mut labels) = (digest.listed(), IndexMap::new());
    for (_, item) in items.iter() {
        labels.entry(item.label.as_str()).or_insert((item.tone, 0)).1 += 1;
    }
    let groups: std::collections::BTreeSet<&str> =
        items.iter().map(|(_, item)| item.group.as_str()).filter(|group| !group.is_empty()).collect();
    let page = Page {
        digest,
        items,
        labels,
        groups: groups.into_iter().collect(),
        script_hash: STANDARD.encode(Sha256::digest(SCRIPT)),
    };
    crate::inert(&page.render().expect("text can be written to a string")) + "\n"
}
