//! Values that a description quotes or lists.

use crate::regex;

const MAX_SCANNED: usize = 4000;

/// Values that stand in one list, such as `'a', 'b' or 'c'`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Run {
    pub values: Vec<String>,
    /// The description plainly offers them as values to send.
    pub offered: bool,
    pub quoted: bool,
}

pub(crate) fn runs(description: &str) -> Vec<Run> {
    let text = wmcp_types::text::clip(description, MAX_SCANNED);
    let mut found = quoted_runs(&text);
    found.extend(bare_runs(&text));
    for run in &mut found {
        run.values.retain(|value| !is_placeholder(value));
    }
    found.retain(|run| !run.values.is_empty());
    found
}

/// Every value, offered ones first.
pub(crate) fn values(description: &str) -> Vec<String> {
    let mut runs = runs(description);
    runs.sort_by_key(|run| !run.offered);
    runs.into_iter().flat_map(|run| run.values).collect()
}

fn quoted_runs(text: &str) -> Vec<Run> {
    let quoted = regex!(
        r#""([^"\n]{1,80})"|\B'([^'\n]{1,80})'\B|`([^`\n]{1,80})`|“([^”\n]{1,80})”|‘([^’\n]{1,80})’|「([^」\n]{1,80})」"#
    );
    let offers = regex!(
        r"(?i)(\be\.?g\.?|\bexamples?|\bex\.|for instance|such as|\blike|\bdefaults?( (is|to))?|one of|either|can be|must be|\boptions( are)?|\bvalues( are)?)[\s:,(]*$"
    );
    let joins = regex!(r"(?i)^\s*(\([^()]*\))?\s*([,|/]|,?\s*or|,?\s*and)\s*$");
    // What stands before these is a user's wording, not a value.
    let translates = regex!(r"(?i)^\s*(->|=>|→|=|becomes|maps to|is|would|should|means)(\s|$)");
    let (mut runs, mut last_end) = (Vec::<Run>::new(), 0);
    for captures in quoted.captures_iter(text) {
        let (Some(whole), Some(value)) = (captures.get(0), captures.iter().skip(1).flatten().next()) else {
            continue;
        };
        let gap = &text[last_end..whole.start()];
        let value = value.as_str().to_owned();
        match runs.last_mut() {
            _ if translates.is_match(&text[whole.end()..]) => {
                runs.push(Run { values: vec![value], offered: false, quoted: true })
            }
            Some(run) if joins.is_match(gap) => run.values.push(value),
            _ => runs.push(Run { values: vec![value], offered: offers.is_match(gap), quoted: true }),
        }
        last_end = whole.end();
    }
    runs
}

/// Unquoted lists, such as `(e.g. Paris, New York)`.
fn bare_runs(text: &str) -> Vec<Run> {
    let list = regex!(
        r#"(?i)(?:\be\.g\.?|\bexamples?:|for example|such as|one of|\b(?:valid|allowed|available|supported|known)\b[\w ]{0,20}?(?::| are\b)|\boptions:|\btry\b)[\s:,]*([^'"`“‘()\n;]+?)(?:\)|;|\n|\.\s|\.?$)"#
    );
    let separator = regex!(r"\s*(?:,\s*(?:or |and )?|\||\bor\b|\band\b)\s*");
    let run = |list: &str| {
        let values =
            separator.split(list).map(|value| value.trim().trim_matches(['[', ']', '.', '…']).to_owned());
        let values: Vec<String> =
            values.filter(|value| !value.is_empty() && value.len() <= 60 && value != "etc").collect();
        // Unquoted words may be mere prose; tokens with digits are not.
        let offered =
            values.iter().all(|value| !value.contains(' ') && value.contains(|c: char| c.is_ascii_digit()));
        Run { values, offered, quoted: false }
    };
    list.captures_iter(text).filter_map(|captures| captures.get(1)).map(|list| run(list.as_str())).collect()
}

/// `YYYY-MM-DD`, `HH:MM`, `ORD-XXXX` and `<id>` describe values without being any.
fn is_placeholder(value: &str) -> bool {
    regex!(r"(?i)yyyy|\b(mm|dd|hh?)[-/:.](mm|dd|ss)\b|xxx|nnn|###|rrggbb|<\w+>|\{\w+\}|\.\.\.|…")
        .is_match(value)
}

/// Tokens in prose that look like ids, such as `ORD-123` or `#42`.
pub(crate) fn identifiers(text: &str) -> Vec<String> {
    let token = regex!(
        r"(?i)\b(?:id|sku|ref|code)\b[\s:=#]+([\w-]+)|#(\d+)\b|\b([a-z]{1,8}[-_]?\d[\w-]*)\b|\(([a-z0-9]+(?:[-_][a-z0-9]+)*)\)|(?m:^)([a-z]+(?:[-_][a-z]+)+):"
    );
    let text = wmcp_types::text::clip(text, MAX_SCANNED);
    token
        .captures_iter(&text)
        .filter_map(|captures| Some(captures.iter().skip(1).flatten().next()?.as_str().to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offered(description: &str) -> Vec<String> {
        runs(description).into_iter().filter(|run| run.offered).flat_map(|run| run.values).collect()
    }

    #[test]
    fn examples_are_told_from_other_quotes() {
        assert_eq!(offered("Start time (e.g., '8:30 PM')."), ["8:30 PM"]);
        assert_eq!(offered("Example: 'LIS' for 'Lisbon Airport'"), ["LIS"]);
        assert_eq!(offered(r#"Can be "one-way" or "return"."#), ["one-way", "return"]);
        assert!(offered("The guest's date as 'YYYY-MM-DD', from \"find_dates\"").is_empty());
        assert!(offered("A code, e.g. 'Lisbon' becomes LIS").is_empty());
    }

    #[test]
    fn unquoted_lists_give_values() {
        assert_eq!(values("The city (e.g. Porto, New York)"), ["Porto", "New York"]);
        assert_eq!(values("Unknown room. Valid rooms: attic, cellar or hall."), ["attic", "cellar", "hall"]);
    }
}
