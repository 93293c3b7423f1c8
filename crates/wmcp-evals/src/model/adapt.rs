//! A page's tools in the form that a provider takes, and what was lost on the way.

use serde_json::{Map, Value, json};
use wmcp_schema::{Schema, is_plain_field, regex};
use wmcp_types::Tool;
use wmcp_types::json::child_pointer;
use wmcp_types::text::listed;

use super::Provider;

const MAX_NAME: usize = 64;
/// A function of such a name would switch on a tool of Google's own.
const RESERVED: &str = "googleSearch googleSearchRetrieval codeExecution urlContext";
/// What Gemini documents for `parametersJsonSchema`.
const GOOGLE_KEYWORDS: &str = "type format title description enum items prefixItems minItems maxItems minimum maximum anyOf oneOf \
    properties additionalProperties required";

/// The tools of one request.
#[derive(Debug, Default)]
pub(crate) struct Offer {
    pub tools: Vec<Offered>,
    pub losses: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Offered {
    /// The name that the model knows it by.
    pub alias: String,
    pub schema: Value,
    pub tool: Tool,
}

/// A name that every provider takes.
pub(crate) fn safe_name(name: &str) -> String {
    let plain = regex!(r"[^A-Za-z0-9_-]").replace_all(name, "_");
    let needs_prefix = !plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        || listed(RESERVED, name);
    format!("{}{plain}", if needs_prefix { "_" } else { "" }).chars().take(MAX_NAME).collect()
}

impl Offer {
    /// Tools for debugging are left out.
    pub fn new(tools: Vec<Tool>, provider: Provider) -> Self {
        let (mut offer, names) =
            (Self::default(), tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>());
        for tool in tools.into_iter().filter(|tool| !tool.annotations.debugging) {
            let safe = safe_name(&tool.name);
            let numbered = (2..).map(|number| format!("{}_{number}", &safe[..safe.len().min(MAX_NAME - 5)]));
            let is_free = |alias: &String| {
                offer.find(alias).is_none() && (*alias == tool.name || !names.contains(alias))
            };
            let alias = [safe.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
            let (schema, mut lost) = adapted(tool.input_schema.as_ref(), provider);
            lost.extend((alias != tool.name).then(|| format!("its name (it is offered as {alias})")));
            if !lost.is_empty() {
                offer.losses.push(format!(
                    "for {}, these were dropped from `{}`: {}",
                    provider.as_str(),
                    tool.name,
                    lost.join(", ")
                ));
            }
            offer.tools.push(Offered { alias, schema, tool });
        }
        offer
    }

    pub fn find(&self, alias: &str) -> Option<&Offered> {
        self.tools.iter().find(|offered| offered.alias == alias)
    }
}

fn adapted(source: Option<&Value>, provider: Provider) -> (Value, Vec<String>) {
    let open = json!({"type": "object", "properties": {}});
    let Some(source) = source.filter(|source| !source.is_null()) else { return (open, Vec::new()) };
    let Ok(compiled) = Schema::compile(source) else {
        return (open, vec!["its whole schema, which is not valid".into()]);
    };
    let mut schema = compiled.portable();
    let at_root = ["oneOf", "anyOf", "enum", "const", "not", "if"]
        .into_iter()
        .filter(|keyword| source.get(keyword).is_some());
    let mut lost: Vec<String> = at_root.map(|keyword| format!("{keyword} at the root")).collect();
    fit(&mut schema, "", provider, &mut lost);
    (schema.into(), lost)
}

fn fit(schema: &mut Map<String, Value>, path: &str, provider: Provider, lost: &mut Vec<String>) {
    schema.retain(|keyword, _| keyword != "$schema" && keyword != "$comment");
    match provider {
        Provider::Google => fit_google(schema, path, lost),
        Provider::Anthropic if path.is_empty() => drop_odd_fields(schema, lost),
        Provider::OpenAi if schema.get("type").is_some_and(|kind| kind == "array") => {
            schema.entry("items").or_insert(json!({}));
        }
        _ => {}
    }
    for (keyword, value) in schema {
        let children: Vec<(String, &mut Value)> = match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                fields.iter_mut().map(|(name, field)| (child_pointer(path, name), field)).collect()
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(branches)) => {
                branches.iter_mut().map(|branch| (path.into(), branch)).collect()
            }
            ("prefixItems" | "items", Value::Array(items)) => {
                items.iter_mut().map(|item| (format!("{path}/*"), item)).collect()
            }
            ("items" | "additionalProperties", only) => vec![(format!("{path}/*"), only)],
            _ => continue,
        };
        for (path, child) in children {
            child.as_object_mut().into_iter().for_each(|child| fit(child, &path, provider, lost));
        }
    }
}

fn fit_google(schema: &mut Map<String, Value>, path: &str, lost: &mut Vec<String>) {
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    schema.retain(|keyword, value| {
        let is_odd_enum = keyword == "enum"
            && value
                .as_array()
                .into_iter()
                .flatten()
                .any(|member| !member.is_string() && !member.is_number());
        let stays = listed(GOOGLE_KEYWORDS, keyword) && !is_odd_enum;
        lost.extend(
            (!stays).then(|| format!("{keyword} at {}", if path.is_empty() { "the root" } else { path })),
        );
        stays
    });
}

/// Anthropic refuses a whole request for one field with another name.
fn drop_odd_fields(schema: &mut Map<String, Value>, lost: &mut Vec<String>) {
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        lost.extend(
            fields.keys().filter(|name| !is_plain_field(name)).map(|name| format!("the field {name:?}")),
        );
        fields.retain(|name, _| is_plain_field(name));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name.as_str().is_some_and(is_plain_field));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_provider_loses_only_what_it_cannot_take() {
        let source = json!({"type": "object", "properties": {
            "pattern": {"type": "string", "pattern": "^a"}, "tags[]": {"type": "array"}, "kind": {"oneOf": [{"const": "a"}]}}});
        let (schema, lost) = adapted(Some(&source), Provider::Google);
        assert_eq!(
            (&schema["properties"]["kind"], lost),
            (&json!({"oneOf": [{"enum": ["a"]}]}), vec!["pattern at /pattern".into()])
        );
        assert_eq!(adapted(Some(&source), Provider::Anthropic).1, [r#"the field "tags[]""#]);
        let (schema, lost) = adapted(Some(&source), Provider::OpenAi);
        assert_eq!((&schema["properties"]["tags[]"]["items"], lost.len()), (&json!({}), 0));
    }

    #[test]
    fn names_stay_apart() {
        let tools = ["cart.add", "cart_add", "cart_add", "3d", "googleSearch"]
            .map(|name| Tool { name: name.into(), ..Tool::default() });
        let aliases: Vec<String> = Offer::new(tools.into(), Provider::OpenAi)
            .tools
            .into_iter()
            .map(|offered| offered.alias)
            .collect();
        assert_eq!(aliases, ["cart_add_2", "cart_add", "cart_add_3", "_3d", "_googleSearch"]);
    }
}
