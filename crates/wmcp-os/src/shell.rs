//! Command lines for a person to paste. Whatever a word holds, the shell passes it on as text.

use std::fmt::Write;

use crate::{System, variable};

/// PowerShell takes the typographic quotes for the plain ones.
const SINGLE_QUOTES: &str = "'‘’‚‛";
const SPECIAL_IN_DOUBLE_QUOTES: &str = "\"“”„`$";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Posix,
    PowerShell,
}

/// A piece of a word.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// The name of a variable of the environment.
    Variable(String),
}

impl Default for Shell {
    /// The user's: the one that `WMCP_SHELL` names, or else PowerShell on Windows outside Git Bash.
    fn default() -> Self {
        let is_powershell = match variable("WMCP_SHELL") {
            Some(name) => name.eq_ignore_ascii_case("powershell") || name.eq_ignore_ascii_case("pwsh"),
            None => System::THIS == System::Windows && variable("MSYSTEM").is_none(),
        };
        if is_powershell { Self::PowerShell } else { Self::Posix }
    }
}

impl Shell {
    pub fn quote(self, text: &str) -> String {
        let has_only = |marks: &str| {
            !text.is_empty() && text.chars().all(|one| one.is_ascii_alphanumeric() || marks.contains(one))
        };
        match self {
            Self::Posix if has_only("_-./:,+@") => text.into(),
            Self::Posix => format!("'{}'", text.replace('\'', r"'\''")),
            // What begins otherwise may be read as a number or a parameter.
            Self::PowerShell if has_only("_-./:") && text.starts_with(char::is_alphabetic) => text.into(),
            Self::PowerShell => format!("'{}'", escaped(text, SINGLE_QUOTES, '\'')),
        }
    }

    /// One argument.
    pub fn word(self, parts: &[Part]) -> String {
        if let [Part::Text(only)] = parts {
            return self.quote(only);
        }
        let written = parts.iter().map(|part| match (self, part) {
            (_, Part::Text(text)) if text.is_empty() => String::new(),
            (Self::Posix, Part::Text(text)) => self.quote(text),
            (Self::Posix, Part::Variable(name)) => format!("\"${name}\""),
            (Self::PowerShell, Part::Text(text)) => escaped(text, SPECIAL_IN_DOUBLE_QUOTES, '`'),
            (Self::PowerShell, Part::Variable(name)) => format!("${{env:{name}}}"),
        });
        match self {
            Self::Posix => written.collect(),
            Self::PowerShell => format!("\"{}\"", written.collect::<String>()),
        }
    }

    /// Windows PowerShell 5.1 drops the double quotes in an argument, and splits it anew. So JSON must be piped.
    pub fn passes_json_arguments(self) -> bool {
        self == Self::Posix
    }

    /// `command`, with these lines of JSON on its standard input.
    pub fn pipe_json(self, lines: &[Vec<Part>], command: &str) -> String {
        if lines.is_empty() {
            return command.into();
        }
        match self {
            Self::Posix => {
                let words: Vec<String> = lines.iter().map(|line| self.word(line)).collect();
                format!("printf '%s\\n' {} | {command}", words.join(" "))
            }
            // Windows PowerShell 5.1 pipes ASCII alone.
            Self::PowerShell => {
                let word = |line: &Vec<Part>| self.word(&Vec::from_iter(line.iter().map(in_ascii)));
                format!("{} | {command}", Vec::from_iter(lines.iter().map(word)).join(", "))
            }
        }
    }
}

/// With `escape` before each of `special`.
fn escaped(text: &str, special: &str, escape: char) -> String {
    text.chars().flat_map(|one| special.contains(one).then_some(escape).into_iter().chain([one])).collect()
}

fn in_ascii(json: &Part) -> Part {
    let Part::Text(text) = json else { return json.clone() };
    let mut ascii = String::new();
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
    }
    Part::Text(ascii)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Part {
        Part::Text(text.into())
    }

    #[test]
    fn powershell_gets_no_quote_that_ends_a_word() {
        let quoted = ["localhost:3000/a", "007", "-x", "a,b", "@-", "it's ’; $(calc)", ""]
            .map(|word| Shell::PowerShell.quote(word));
        assert_eq!(
            quoted,
            ["localhost:3000/a", "'007'", "'-x'", "'a,b'", "'@-'", "'it''s '’; $(calc)'", "''"]
        );
    }

    #[test]
    fn only_a_variable_is_expanded() {
        let parts = [text("a \"$b” `"), Part::Variable("TOKEN".into()), text("")];
        assert_eq!(Shell::Posix.word(&parts), r#"'a "$b” `'"$TOKEN""#);
        assert_eq!(Shell::PowerShell.word(&parts), r#""a `"`$b`” ``${env:TOKEN}""#);
    }

    #[test]
    fn powershell_pipes_ascii() {
        let lines = [vec![text(r#"{"a":"é🍵"}"#)], vec![text("{}")]];
        assert_eq!(
            Shell::PowerShell.pipe_json(&lines, "wmcp"),
            r#"'{"a":"\u00e9\ud83c\udf75"}', '{}' | wmcp"#
        );
    }
}
