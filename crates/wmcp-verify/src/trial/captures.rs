//! The values that a page's steps have captured, and how each is found.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use regex::Regex;
use serde_json::Value;
use wmcp_browser::Page;
use wmcp_judge::claim::{unwrapped, unwrapped_texts};
use wmcp_types::json::plain;
use wmcp_types::net::from_path_on;
use wmcp_types::text::clip;
use wmcp_types::{Pick, Reply, Step, large};

use crate::template::{Name, placeholder};

/// How many letters `unique` adds.
pub(crate) const UNIQUE_LENGTH: usize = 5;
const QUOTED_CAPTURE: usize = 200;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Captures(BTreeMap<String, Value>);

impl Captures {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter()
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }

    /// What `{{text}}` stands for, or why its capture has no such part. `None` if it names no capture.
    pub fn read(&self, text: &str) -> Option<Result<&Value, String>> {
        let Name::Capture { name, pointer } = Name::read(text)? else { return None };
        let whole = self.get(name)?;
        let missing =
            || format!("there is no `{text}`: `{name}` is {}", clip(&whole.to_string(), QUOTED_CAPTURE));
        Some(whole.pointer(&pointer).ok_or_else(missing))
    }

    /// Fails if `step` reads a part of a capture that is not there.
    pub fn check(&self, step: &Step) -> Result<(), String> {
        let texts = templated_texts(step);
        placeholder()
            .captures_iter(&texts)
            .filter_map(|found| self.read(&found[1])?.err())
            .next()
            .map_or(Ok(()), Err)
    }

    /// A name that nothing has captured is text like any other. A value that stands alone keeps its type.
    pub fn fill(&self, value: &Value) -> Value {
        match value {
            _ if self.0.is_empty() => value.clone(),
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), self.fill(field))).collect()
            }
            Value::String(text) => {
                let alone = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                alone
                    .and_then(|name| self.read(name.trim())?.ok())
                    .cloned()
                    .unwrap_or_else(|| self.fill_text(text).into())
            }
            _ => value.clone(),
        }
    }

    pub fn fill_text(&self, text: &str) -> String {
        let value = |found: &regex::Captures<'_>| {
            self.read(&found[1]).and_then(Result::ok).map_or(found[0].to_owned(), plain)
        };
        placeholder().replace_all(text, value).into_owned()
    }

    /// Makes the values that `step` captures before its call.
    pub fn prepare(&mut self, step: &Step) {
        for (name, capture) in &step.capture {
            if let Some(start) = capture.pick().unique {
                self.set(name, unique(&start).into());
            }
        }
    }
}

/// Every text of the step in which `{{name}}` may stand.
pub(super) fn templated_texts(step: &Step) -> String {
    let input = wmcp_types::json::leaves(&step.input).into_iter().filter_map(|(_, leaf)| leaf.as_str());
    let having = step.capture.values().filter_map(|capture| capture.pick().having);
    let texts = input.map(str::to_owned).chain(step.goto.clone()).chain(step.click.clone()).chain(having);
    texts.collect::<Vec<_>>().join("\n")
}

/// `{{name}}`.
pub fn template_of(name: &str) -> String {
    format!("{{{{{name}}}}}")
}

pub(crate) fn unique(start: &str) -> String {
    const LETTERS: &[u8; 16] = b"bcdfghjkmnprstvz";
    let bytes = RandomState::new().hash_one(start).to_le_bytes();
    let ending = bytes[..UNIQUE_LENGTH].iter().map(|byte| char::from(LETTERS[usize::from(byte % 16)]));
    start.chars().chain(ending).collect()
}

/// All that `pick` finds on `page`, whose latest reply was `reply`. The error says why it cannot be used.
pub(crate) async fn picked(page: &Page, pick: &Pick, reply: &Reply) -> Result<Vec<Value>, String> {
    let having = pick.having.as_deref();
    let found = match &pick.selector {
        Some(selector) => {
            let values = page.dom().values(selector, pick.attribute.as_deref(), having).await;
            values.map_err(|error| error.to_string())?.into_iter().map(Value::from).collect()
        }
        None if pick.address => vec![from_path_on(&page.url()).into()],
        None => {
            let found: Result<Vec<_>, _> = match &reply.large_output {
                Some(whole) => {
                    let views = [whole.as_str().into()].into_iter().chain(unwrapped_texts(whole.as_str()));
                    views.map(|view| matching(pick, in_large_reply(&view, &pick.pointer, having))).collect()
                }
                None => {
                    let views = [reply.output.clone()].into_iter().chain(unwrapped(&reply.output));
                    views.map(|view| matching(pick, in_reply(&view, &pick.pointer, having))).collect()
                }
            };
            // A pattern may match within the wrapper too, where the text is escaped.
            let mut found = found?.into_iter().filter(|values| !values.is_empty());
            return Ok(
                if pick.pattern.is_some() { found.next_back() } else { found.next() }.unwrap_or_default()
            );
        }
    };
    matching(pick, found)
}

fn in_reply(reply: &Value, pointer: &str, having: Option<&str>) -> Vec<Value> {
    let has_text = |item: &&Value| having.is_none_or(|text| wmcp_types::json::has_text(item, text));
    match (reply.pointer(pointer), pointer.split_once("/*")) {
        (Some(Value::String(text)), _) if having.is_some() => {
            text.lines().map(Value::from).filter(|line| has_text(&line)).collect()
        }
        (Some(value), _) => vec![value.clone()],
        (None, Some((list, inside))) => {
            let items = reply.pointer(list).and_then(Value::as_array).into_iter().flatten();
            items.filter(has_text).filter_map(|item| item.pointer(inside).cloned()).collect()
        }
        (None, None) => Vec::new(),
    }
}

/// The same in JSON text, of which only what is picked is parsed.
fn in_large_reply(reply: &str, pointer: &str, having: Option<&str>) -> Vec<Value> {
    match (large::at(reply, pointer), pointer.find("/*")) {
        (Some(part), _) => in_reply(&large::value_of(part), "", having),
        (None, Some(end)) => {
            let list = large::at(reply, &pointer[..end]).filter(|list| list.starts_with('['));
            let alone = large::pieces(list.unwrap_or_default())
                .map(|item| Value::from([large::value_of(item.value)]));
            alone.flat_map(|item| in_reply(&item, &pointer[end..], having)).collect()
        }
        (None, None) => Vec::new(),
    }
}

fn matching(pick: &Pick, values: Vec<Value>) -> Result<Vec<Value>, String> {
    let compile =
        |pattern| Regex::new(pattern).map_err(|_| format!("`{pattern}` is not a regular expression"));
    let pattern = pick.pattern.as_deref().map(compile).transpose()?;
    let part = |mut value: Value| {
        if let Some(pattern) = &pattern {
            let text = plain(&value);
            let found = pattern.captures(&text)?;
            value = found.get(1).or(found.get(0))?.as_str().into();
        }
        if pick.number { plain(&value).parse().ok().map(Value::Number) } else { Some(value) }
    };
    Ok(values.into_iter().filter_map(part).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_captured_name_is_filled_in() {
        let mut captures = Captures::default();
        captures.set("id", json!(7));
        let filled = captures.fill(&json!({"id": "{{id}}", "to": ["/a/{{ id }}"], "text": "{{other}}"}));
        assert_eq!(filled, json!({"id": 7, "to": ["/a/7"], "text": "{{other}}"}));
    }

    #[test]
    fn an_item_or_a_line_is_picked_by_its_text() {
        let list = json!({"items": [{"id": "a", "name": "Tea"}, {"id": "b", "name": "Rice"}]});
        assert_eq!(in_reply(&list, "/items/*/id", Some("Rice")), ["b"]);
        assert_eq!(in_large_reply(&list.to_string(), "/items/*/id", Some("Rice")), ["b"]);
        let lines = in_reply(&json!("#4 Tea\n#5 Rice"), "", Some("Tea"));
        let pick = Pick { pattern: Some(r"#(\d+)".into()), number: true, ..Pick::default() };
        assert_eq!(matching(&pick, lines).unwrap(), [4]);
    }
}
