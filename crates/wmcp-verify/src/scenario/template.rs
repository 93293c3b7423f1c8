//! `{{name}}`, which stands for a captured value or a variable. `{{{{` stands for `{{`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use wmcp_types::json::{edit_strings, plain};

use crate::template::{Name, placeholder};

static TEMPLATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"\{{\{{\{{\{{|{}", placeholder())).expect("both halves are valid"));

/// A value as it is written in a file. Null where the file has none.
#[derive(Debug, Clone)]
pub(super) struct Template(pub Value);

/// Gives the value of what stands between the braces, or says why there is none.
pub(super) type Lookup<'l> = &'l dyn Fn(&str) -> Result<Value, String>;

pub(super) fn fill(value: &Value, lookup: Lookup<'_>) -> Result<Value, String> {
    fill_under("", value, lookup)
}

/// An operator's operand must keep the type that the operator takes.
fn fill_under(key: &str, value: &Value, lookup: Lookup<'_>) -> Result<Value, String> {
    let text = match value {
        Value::Array(items) => return items.iter().map(|item| fill_under("", item, lookup)).collect(),
        Value::Object(fields) => {
            return fields
                .iter()
                .map(|(key, field)| Ok((key.clone(), fill_under(key, field, lookup)?)))
                .collect();
        }
        Value::String(text) => text,
        other => return Ok(other.clone()),
    };
    let template = &*TEMPLATE;
    let captured = |found: &Captures<'_>| found.get(1).map_or(Ok("{{".into()), |name| lookup(name.as_str()));
    let mut values =
        template.captures_iter(text).map(|found| captured(&found)).collect::<Result<Vec<Value>, _>>()?;
    let is_whole = template.find(text).is_some_and(|found| found.len() == text.len());
    if is_whole && key != "$pattern" {
        let whole = values.remove(0);
        let is_bound = matches!(key, "$gt" | "$gte" | "$lt" | "$lte");
        return Ok(whole
            .as_str()
            .filter(|_| is_bound)
            .and_then(|text| text.parse::<f64>().ok())
            .map_or(whole, Value::from));
    }
    let mut texts = values.iter().map(plain);
    let mut next = |found: &Captures<'_>| {
        let text = texts.next().unwrap_or_default();
        if key == "$pattern" && found.get(1).is_some() { wmcp_schema::escape_pattern(&text) } else { text }
    };
    Ok(template.replace_all(text, |found: &Captures<'_>| next(found)).into())
}

/// `value` written so that `fill` gives it back.
pub(crate) fn escaped(value: Value) -> Value {
    escaped_but(value, &[])
}

/// The same, but a `{{name}}` or `{{name.field}}` of one of `names` is still filled in.
pub(crate) fn escaped_but(mut value: Value, names: &[String]) -> Value {
    let is_known = |text: &str| matches!(Name::read(text), Some(Name::Capture { name, .. }) if names.iter().any(|known| known == name));
    let opening = wmcp_schema::regex!(r"\{\{(?:\s*([^{}\s]+)\s*\}\})?");
    let escape = |found: &Captures<'_>| match found.get(1) {
        Some(name) if is_known(name.as_str()) => found[0].to_owned(),
        _ => format!("{{{{{}", &found[0]),
    };
    edit_strings(&mut value, &|text| *text = opening.replace_all(text, &escape).into_owned());
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_capture_keeps_its_type_and_a_pattern_gets_it_as_text() {
        let lookup = |name: &str| json!({"n": 2, "price": "1.5"}).get(name).cloned().ok_or(name.to_owned());
        let given = json!(["{{n}}", "n={{ n }}", {"$pattern": "^{{price}}"}, {"$gt": "{{price}}"}, {"$contains": "{{n}}"}]);
        let filled = json!([2, "n=2", {"$pattern": "^1\\.5"}, {"$gt": 1.5}, {"$contains": 2}]);
        assert_eq!(fill(&given, &lookup), Ok(filled));
        assert_eq!(fill(&json!("{{other}}"), &lookup), Err("other".into()));
        assert_eq!(fill(&escaped(given.clone()), &lookup), Ok(given));
        let mixed = escaped_but(json!("{{n}} {{price}} {{ {{env.n}}"), &["n".into()]);
        assert_eq!(fill(&mixed, &lookup), Ok(json!("2 {{price}} {{ {{env.n}}")));
    }
}
