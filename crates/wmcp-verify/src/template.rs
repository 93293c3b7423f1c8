//! What stands between `{{` and `}}`: a capture, a part of one, or a variable.

use regex::Regex;
use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::child_pointer;

/// Its group is all that looks like an attempt at a name, so that a slip is not taken for text.
pub(crate) fn placeholder() -> &'static Regex {
    regex!(r"\{\{\s*([\p{L}_$.][^{}]*?)\s*\}\}")
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Name<'t> {
    /// `{{issue.labels.0}}` or `{{issue.labels[0]}}`. `pointer` is into the capture.
    Capture { name: &'t str, pointer: String },
    /// `{{env.NAME}}`.
    Variable(&'t str),
}

impl<'t> Name<'t> {
    pub fn read(text: &'t str) -> Option<Self> {
        let parts = regex!(r"^([\p{L}_][\w-]*)((?:\.[\w$@-]+|\[\d+\])*)$").captures(text)?;
        let (name, path) = (parts.get(1)?.as_str(), parts.get(2)?.as_str());
        if let Some(variable) = path.strip_prefix('.').filter(|_| name == "env") {
            return Some(Self::Variable(variable));
        }
        let keys = path.split(['.', '[', ']']).filter(|key| !key.is_empty());
        Some(Self::Capture {
            name,
            pointer: keys.fold(String::new(), |parent, key| child_pointer(&parent, key)),
        })
    }
}

/// `value` with the variables in its texts filled in, or the name of one that is not set.
pub fn with_variables(value: &Value) -> Result<Value, String> {
    let unset = std::cell::RefCell::new(None);
    let read = |found: &regex::Captures<'_>| match Name::read(&found[1]) {
        Some(Name::Variable(name)) => crate::read_variable(name).unwrap_or_else(|| {
            unset.replace(Some(name.to_owned()));
            String::new()
        }),
        _ => found[0].to_owned(),
    };
    let mut filled = value.clone();
    wmcp_types::json::edit_strings(&mut filled, &|text| {
        *text = placeholder().replace_all(text, &read).into()
    });
    unset.into_inner().map_or(Ok(filled), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_capture_with_a_path_or_a_variable() {
        let capture = |name, pointer: &str| Some(Name::Capture { name, pointer: pointer.into() });
        assert_eq!(Name::read("issue.labels[0].name"), capture("issue", "/labels/0/name"));
        assert_eq!(Name::read("env"), capture("env", ""));
        assert_eq!(Name::read("env.PASSWORD"), Some(Name::Variable("PASSWORD")));
        for slip in ["issue id", "issue/id", "issue.", ".id", "issue | upper"] {
            assert_eq!(Name::read(slip), None, "{slip}");
        }
    }
}
