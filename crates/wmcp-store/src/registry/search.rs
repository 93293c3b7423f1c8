//! Ranks tools for a query by BM25. Each word of the query counts once, by the best way in which a tool has it.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;
use wmcp_types::{Entry, Match};

use super::related::related;
use super::terms::query_terms;
use super::{Registry, read_entry};
use crate::StoreError;

/// The weights are those of the name, title, description, schema and site.
const SCORES: &str =
    "SELECT rowid, -bm25(tool_index, 4, 3, 2, 1, 1.5) FROM tool_index WHERE tool_index MATCH ?1";
const NEWEST: &str = "SELECT rowid FROM tool_index WHERE tool_index MATCH ?1 ORDER BY rowid DESC LIMIT ?2";
/// Scoring is most of a search's time. A phrase that more tools have is scored only for the tools that are in the running.
const COMMON: u32 = 2000;
/// How many tools each reason puts in the running.
const CANDIDATES: usize = 200;
const RELATED_WEIGHT: f64 = 0.6;
const PREFIX_WEIGHT: f64 = 0.5;
/// A shorter beginning fits too many words.
const SHORTEST_PREFIX: usize = 3;
/// Words this long are also sought without their last two letters, which stems most languages roughly.
const INFLECTED_LENGTH: usize = 7;

/// The ways to seek a word, with their weights. A word has only letters and digits, so quotes make it safe.
fn phrases(term: &str) -> Vec<(String, f64)> {
    let length = term.chars().count();
    let beginning: String = term
        .chars()
        .take(if length >= INFLECTED_LENGTH || (!term.is_ascii() && length > 4) {
            length - 2
        } else {
            length
        })
        .collect();
    let prefix = (length >= SHORTEST_PREFIX).then(|| (format!("\"{beginning}\"*"), PREFIX_WEIGHT));
    let others = related(term).into_iter().map(|word| (format!("\"{word}\""), RELATED_WEIGHT));
    [(format!("\"{term}\""), 1.0)].into_iter().chain(prefix).chain(others).collect()
}

/// For each term, the best score of each row that has it.
struct Scores(Vec<HashMap<i64, f64>>);

impl Scores {
    fn add(&mut self, term: usize, weight: f64, rows: rusqlite::Rows<'_>) -> rusqlite::Result<()> {
        for row in rows.mapped(|row| <(i64, f64)>::try_from(row)) {
            let (number, score) = row?;
            let best = self.0[term].entry(number).or_default();
            *best = best.max(score * weight);
        }
        Ok(())
    }

    fn coverage(&self, number: i64) -> f64 {
        self.0.iter().filter(|rows| rows.contains_key(&number)).count() as f64 / self.0.len() as f64
    }

    /// Row numbers and their scores, the best first.
    fn ranked(&self) -> Vec<(i64, f64)> {
        let mut totals = HashMap::<i64, f64>::new();
        self.0.iter().flatten().for_each(|(number, score)| *totals.entry(*number).or_default() += score);
        let mut totals: Vec<(i64, f64)> = totals.into_iter().collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        totals
    }
}

fn scores(connection: &Connection, terms: &[String]) -> rusqlite::Result<Scores> {
    let newest = |query: &str, count: u32| -> rusqlite::Result<Vec<i64>> {
        connection.prepare_cached(NEWEST)?.query_map((query, count), |row| row.get(0))?.collect()
    };
    let (mut scores, mut common, mut candidates) =
        (Scores(vec![HashMap::new(); terms.len()]), Vec::new(), Vec::new());
    for (index, term) in terms.iter().enumerate() {
        for (phrase, weight) in phrases(term) {
            let rows = newest(&phrase, COMMON + 1)?;
            if rows.len() > COMMON as usize {
                candidates.extend(&rows[..CANDIDATES / 4]);
                common.push((index, phrase, weight));
            } else if !rows.is_empty() {
                scores.add(index, weight, connection.prepare_cached(SCORES)?.query([phrase])?)?;
            }
        }
    }
    if !common.is_empty() {
        // Besides the newest with each common phrase: the best by the rarer ones, and those with every word, in their name or anywhere.
        candidates.extend(scores.ranked().iter().take(CANDIDATES * 2).map(|(number, _)| number));
        let every_word = terms.iter().map(|term| format!("\"{term}\"")).collect::<Vec<_>>().join(" AND ");
        candidates.extend(newest(&format!("name: ({every_word})"), CANDIDATES as u32)?);
        candidates.extend(newest(&every_word, CANDIDATES as u32)?);
        let mut select = connection
            .prepare_cached(&format!("{SCORES} AND +rowid IN (SELECT value FROM json_each(?2))"))?;
        let candidates = serde_json::json!(candidates).to_string();
        for (index, phrase, weight) in common {
            scores.add(index, weight, select.query((phrase, &candidates))?)?;
        }
    }
    Ok(scores)
}

pub struct Found {
    pub matches: Vec<Match>,
    /// The largest share of the query's words that one of the best tools has.
    pub coverage: f64,
}

impl Registry {
    /// Any text is a valid query. One with no words lists the tools that were used last.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Match>, StoreError> {
        Ok(self.find(query, limit)?.matches)
    }

    /// The same, and how well the query was met.
    pub fn find(&self, query: &str, limit: usize) -> Result<Found, StoreError> {
        let terms = query_terms(query);
        let mut coverage = 0.0;
        if terms.is_empty() {
            let matches = self.list(limit)?.into_iter().map(|entry| Match { entry, rank: None, score: None });
            return Ok(Found { matches: matches.collect(), coverage });
        }
        let mut found: Vec<(Entry, f64)> = self.with(|connection| {
            // One view of the file, whoever writes meanwhile.
            let view =
                rusqlite::Transaction::new_unchecked(connection, rusqlite::TransactionBehavior::Deferred)?;
            let mut select = connection.prepare_cached("SELECT * FROM tools WHERE number = ?1")?;
            let scores = scores(&view, &terms)?;
            let ranked = scores.ranked();
            coverage =
                ranked.iter().take(limit).map(|(number, _)| scores.coverage(*number)).fold(0.0, f64::max);
            let best = ranked.into_iter().take(limit.saturating_mul(4).max(100));
            best.map(|(number, score)| Ok((select.query_row([number], read_entry)?, score))).collect()
        })?;
        found.sort_by(|(a, a_score), (b, b_score)| {
            b_score
                .total_cmp(a_score)
                .then_with(|| (b.use_count, &b.last_used).cmp(&(a.use_count, &a.last_used)))
        });
        // A site that has one tool on every page must not fill the list with it.
        let mut seen = HashSet::new();
        let (firsts, repeats): (Vec<_>, Vec<_>) = found.into_iter().partition(|(entry, _)| {
            seen.insert((entry.origin.clone(), entry.tool_name.clone(), entry.description.clone()))
        });
        let matches = firsts.into_iter().chain(repeats).take(limit).map(|(entry, score)| Match {
            entry,
            rank: Some(-score),
            score: Some(score),
        });
        Ok(Found { matches: matches.collect(), coverage })
    }
}
