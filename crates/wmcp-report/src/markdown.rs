//! Markdown for a bug report or a job summary.

use std::fmt::Write;

use wmcp_types::text::{clip, escape_hidden};

use crate::digest::{Digest, Grid, Item, Tone};

/// GitHub takes a job summary of up to 1 MiB.
const MOST_BYTES: usize = 900_000;
const MOST_ROWS: usize = 300;

pub(crate) fn render(digest: &Digest) -> String {
    let mut out = format!(
        "# wmcp {}: {}\n\n{}\n\n",
        digest.command,
        digest.verdict.0.to_lowercase(),
        code(&digest.subject)
    );
    let figures: Vec<String> =
        digest.figures.iter().map(|figure| format!("{}: **{}**", figure.label, figure.count)).collect();
    if !figures.is_empty() {
        let _ = writeln!(out, "{}\n", figures.join(" · "));
    }
    for warning in digest.warnings.iter().take(MOST_ROWS) {
        out += &format!("> {}\n\n", text(warning));
    }
    for grid in &digest.grids {
        out += &table(grid);
    }
    let listed = digest.listed();
    let (passed, others): (Vec<&Item>, Vec<&Item>) =
        listed.iter().map(|(_, item)| *item).partition(|item| item.tone == Tone::Good && listed.len() > 1);
    for (index, item) in others.iter().enumerate() {
        if out.len() > MOST_BYTES {
            let _ =
                writeln!(out, "{} more are left out. The HTML report has them all.\n", others.len() - index);
            break;
        }
        out += &section(item);
    }
    if !passed.is_empty() && digest.grids.is_empty() {
        let names: String =
            passed.iter().take(MOST_ROWS).map(|item| format!("- {}\n", code(&item.title))).collect();
        let _ = writeln!(out, "## Passed\n\n{names}");
    }
    let facts: Vec<String> =
        digest.facts.iter().map(|(name, value)| format!("{name} {}", code(value))).collect();
    format!("{out}---\n\n{}\n", facts.join(" · "))
}

fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| {
        format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', r"\|")).collect::<Vec<_>>().join(" | "))
    };
    let mut out = format!("## {}\n\n{}\n\n", grid.title, grid.legend);
    out += &line(
        [grid.corner.into()].into_iter().chain(grid.columns.iter().map(|column| code(column))).collect(),
    );
    out += &format!("|---|{}\n", ":-:|".repeat(grid.columns.len()));
    let rows = grid.rows();
    for row in rows.iter().take(MOST_ROWS) {
        let cells = row.cells.iter().map(|cell| cell.map(|cell| cell.text.clone()).unwrap_or_default());
        out += &line([format!("{} {}", code(row.name), code(row.detail))].into_iter().chain(cells).collect());
    }
    if rows.len() > MOST_ROWS {
        let _ = writeln!(out, "\n{} more rows are left out.", rows.len() - MOST_ROWS);
    }
    out + "\n"
}

fn section(item: &Item) -> String {
    let source =
        item.source.as_ref().map(|source| format!(" ({})", code(&source.to_string()))).unwrap_or_default();
    let cure = if item.cure.is_empty() {
        String::new()
    } else {
        format!("**Cure:** {}\n\n", prose_with_code(&item.cure))
    };
    format!(
        "## {}: {}\n\n{}{source}\n\n{}{cure}{}",
        item.label,
        code(&item.title),
        text(&item.message),
        block("text", &clip(&item.details(), 6000)),
        block("sh", &item.replay)
    )
}

/// wmcp's own words, in which backticks mark code.
fn prose_with_code(words: &str) -> String {
    let padded = |part: &str| {
        format!(
            "{}{}{}",
            &part[..part.len() - part.trim_start_matches(' ').len()],
            text(part),
            &part[part.trim_end_matches(' ').len()..]
        )
    };
    words
        .split('`')
        .enumerate()
        .map(|(index, part)| if index % 2 == 1 { code(part) } else { padded(part) })
        .collect()
}

/// More backticks than any run of them in `text`, and at least `least`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(least.max(text.split(|character| character != '`').map(str::len).max().unwrap_or(0) + 1))
}

fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    if text.is_empty() {
        String::new()
    } else {
        format!("{fence}{language}\n{}\n{fence}\n\n", crate::inert(text))
    }
}

fn code(text: &str) -> String {
    let (fence, pad) = (fence(text, 1), if text.contains('`') { " " } else { "" });
    if text.trim().is_empty() {
        String::new()
    } else {
        format!("{fence}{pad}{}{pad}{fence}", escape_hidden(&clip(text, 300)))
    }
}

/// One line of prose. A word that GitHub would link or take for a mention becomes code, since no escape stops that.
fn text(text: &str) -> String {
    let word = |(index, word): (usize, &str)| {
        if word.contains("://") || word.to_lowercase().contains("www.") || word.contains(['@', '#']) {
            return code(word);
        }
        let escaped = word.chars().map(|character| match character {
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '&' => "&amp;".into(),
            mark if r"\`*_[]|~$".contains(mark) || (index == 0 && "-+=.)".contains(mark)) => {
                format!("\\{mark}")
            }
            other => other.to_string(),
        });
        escaped.collect()
    };
    escape_hidden(&clip(text, 2000))
        .split_whitespace()
        .enumerate()
        .map(word)
        .collect::<Vec<String>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_page_says_is_no_markup() {
        assert_eq!(
            text("- <img src=x> [a](b) @team https://x.test\n# `c`"),
            r"\- &lt;img src=x&gt; \[a\](b) `@team` `https://x.test\n#` \`c\`"
        );
        assert_eq!(code("a``b"), "``` a``b ```");
        assert!(block("sh", "```\n<b>").starts_with("````sh\n"));
    }
}
