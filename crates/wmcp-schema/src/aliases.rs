//! Other names for the fields that some clients and providers refuse, such as a form's `tags[]`.

use serde_json::{Map, Value};

use crate::regex;

const MAX_NAME: usize = 64;
/// At the root, these would speak of the fields by their own names.
const ABOUT_NAMES: [&str; 3] = ["propertyNames", "dependentRequired", "dependentSchemas"];

/// Anthropic refuses a whole request for one top-level field with another name, and Claude Code drops its tool.
pub fn is_plain_field(name: &str) -> bool {
    name.len() <= MAX_NAME && regex!(r"^[a-zA-Z0-9_.-]+$").is_match(name)
}

/// For the top-level fields of one schema.
#[derive(Debug, Default)]
pub struct Aliases {
    /// Each field that needs one, and its alias.
    pairs: Vec<(String, String)>,
}

impl Aliases {
    pub fn of(schema: &Map<String, Value>) -> Self {
        let mut aliases = Self::default();
        let Some(Value::Object(fields)) = schema.get("properties") else { return aliases };
        for name in fields.keys().filter(|name| !is_plain_field(name)) {
            let plain = regex!(r"[^a-zA-Z0-9_.-]+").replace_all(name, "_");
            let stem = Some(plain.trim_matches('_')).filter(|stem| !stem.is_empty()).unwrap_or("field");
            let stem = &stem[..stem.len().min(MAX_NAME - 5)];
            let numbered = (2..).map(|number| format!("{stem}_{number}"));
            let is_free = |alias: &String| {
                !fields.contains_key(alias) && aliases.pairs.iter().all(|(_, taken)| taken != alias)
            };
            let alias = [stem.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
            aliases.pairs.push((name.clone(), alias));
        }
        aliases
    }

    fn alias<'a>(&'a self, name: &'a str) -> &'a str {
        self.pairs.iter().find(|(own, _)| own == name).map_or(name, |(_, alias)| alias)
    }

    /// The schema under the aliases. A field that has one keeps its own name as its title, unless it has a title.
    pub fn apply(&self, mut schema: Map<String, Value>) -> Map<String, Value> {
        if self.pairs.is_empty() {
            return schema;
        }
        schema.retain(|keyword, _| !ABOUT_NAMES.contains(&keyword.as_str()));
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            for (name, mut field) in std::mem::take(fields) {
                if let Some(keywords) = field.as_object_mut().filter(|_| !is_plain_field(&name)) {
                    keywords.entry("title").or_insert(name.as_str().into());
                }
                fields.insert(self.alias(&name).into(), field);
            }
        }
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            *name = self.alias(name.as_str().unwrap_or_default()).into();
        }
        schema
    }

    /// Gives an input's fields their own names. An alias that is given beside its field stays.
    pub fn restore(&self, input: &mut Value) {
        let Some(fields) = input.as_object_mut() else { return };
        for (name, alias) in &self.pairs {
            if !fields.contains_key(name)
                && let Some(value) = fields.shift_remove(alias)
            {
                fields.insert(name.clone(), value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn aliases_are_plain_apart_and_undone() {
        let long = "a".repeat(70);
        let schema = json!({"properties": {"tags[]": {}, "tags": {}, "user[email]": {}, "名": {}, "前": {}, &long: {}}, "required": ["tags[]"]});
        let aliases = Aliases::of(schema.as_object().unwrap());

        let listed = aliases.apply(schema.as_object().unwrap().clone());
        let names: Vec<&String> = listed["properties"].as_object().unwrap().keys().collect();
        assert_eq!(names, ["tags_2", "tags", "user_email", "field", "field_2", &long[..59]]);
        assert_eq!(
            (&listed["required"], &listed["properties"]["field"]),
            (&json!(["tags_2"]), &json!({"title": "名"}))
        );

        let mut input = json!({"tags_2": 1, "tags": 2, "user[email]": 3, "field_2": 4});
        aliases.restore(&mut input);
        assert_eq!(input, json!({"tags[]": 1, "tags": 2, "user[email]": 3, "前": 4}));
    }
}
