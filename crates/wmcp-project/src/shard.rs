//! `--shard I/N`: which share of a run is this machine's.

use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use sha2::{Digest, Sha256};
use url::Position;
use wmcp_types::Shard;

use crate::target::Target;

#[derive(Debug, Clone, Copy)]
pub struct Share {
    index: usize,
    count: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("write it like 2/4, for the second of four shards. They count from 1")]
pub struct BadShare;

impl FromStr for Share {
    type Err = BadShare;

    fn from_str(text: &str) -> Result<Self, BadShare> {
        let (index, count) = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()))
            .ok_or(BadShare)?;
        (1..=count).contains(&index).then_some(Self { index, count }).ok_or(BadShare)
    }
}

/// Units of work are dealt round, so neighbours of like cost go to different shards.
pub fn is_ours(share: Option<Share>, unit: usize) -> bool {
    share.is_none_or(|Share { index, count }| unit % count == index - 1)
}

/// A target without its server or its folder, which each shard may have its own of.
pub fn page_of(target: &str) -> String {
    let path = Path::new(target);
    match Target::remote(target) {
        Ok(remote) if !path.exists() => remote.url[Position::BeforePath..].into(),
        _ => path.file_name().unwrap_or_default().to_string_lossy().into(),
    }
}

impl Share {
    /// `plan` names all the work of the whole run.
    pub fn record(self, plan: &impl Serialize, positions: Vec<usize>) -> Shard {
        let plan = format!("{:x}", Sha256::digest(serde_json::json!(plan).to_string()))[..16].into();
        Shard { index: self.index, count: self.count, plan, positions }
    }
}

/// This share of `units`, and its record. `terms` is what else the shards of one run have in common.
pub fn deal<T: Serialize>(
    share: Option<Share>,
    units: Vec<T>,
    terms: &impl Serialize,
) -> (Vec<T>, Option<Shard>) {
    let positions = (0..units.len()).filter(|unit| is_ours(share, *unit)).collect();
    let shard = share.map(|share| share.record(&(&units, terms), positions));
    let ours = units.into_iter().enumerate().filter(|(unit, _)| is_ours(share, *unit));
    (ours.map(|(_, unit)| unit).collect(), shard)
}
