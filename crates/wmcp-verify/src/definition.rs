//! Finds the line that defines a tool.
//!
//! The call of `registerTool` is often in a hook that every tool shares, and so is `execute`. What a tool has to itself
//! is its name and its description, so those are looked for in the page's code.

use std::sync::Arc;

use wmcp_browser::{LiveTool, Page, Script};
use wmcp_schema::regex;
use wmcp_types::{Source, Tool, ToolKind};

/// In bytes. A description this close to a name belongs to it.
const NEAR: usize = 1500;
/// In characters, of the part of a description that is looked for. The code may break a longer one into several strings.
const PHRASE: std::ops::RangeInclusive<usize> = 8..=24;
/// A name such as `id` may be everywhere.
const MAX_MENTIONS: usize = 2000;

/// Moves each tool's `source` from its registration to its definition, where that can be found.
pub(crate) async fn locate(page: &Page, tools: &mut [LiveTool]) {
    let is_scripted =
        |live: &LiveTool| live.tool.kind == ToolKind::Imperative && live.tool.authorship.is_none();
    for in_frame in tools.chunk_by_mut(|one, other| one.frame_id() == other.frame_id()) {
        let Some(first) = in_frame.iter().find(|live| is_scripted(live)) else { continue };
        let registers = |url: &str| {
            in_frame.iter().any(|live| live.tool.source.as_ref().is_some_and(|own| own.file == url))
        };
        let scripts = page.scripts(first, |url| !url.contains("node_modules") || registers(url));
        let Some(Ok(scripts)) = page.unless_dialog(scripts).await else { continue };
        let maps: Vec<Option<Arc<str>>> =
            scripts.iter().map(|script| script.map.as_deref().map(Arc::from)).collect();
        for LiveTool { tool, .. } in in_frame.iter_mut().filter(|live| is_scripted(live)) {
            if let Some((index, offset)) = definition_of(tool, &scripts) {
                tool.source = Some(source_at(&scripts[index], offset));
                tool.source_map.clone_from(&maps[index]);
            }
        }
    }
}

/// The index of a script, and a byte in it.
type Place = (usize, usize);

/// The stronger comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// A string that is the name, this far from the description.
    StringNearDescription(usize),
    /// The name as a key, or some other word.
    WordNearDescription(usize),
    NameField,
    OnlyDescription,
    /// As in `tool("name", …)`.
    OnlyFirstArgument,
    OnlyString,
}

fn definition_of(tool: &Tool, scripts: &[Script]) -> Option<Place> {
    let phrase = phrase_of(&tool.description);
    let (mut found, mut descriptions, mut strings) = (Vec::new(), Vec::new(), Vec::new());
    for (index, Script { text, .. }) in scripts.iter().enumerate() {
        let described: Vec<usize> = phrase.iter().flat_map(|phrase| mentions(text, phrase)).collect();
        descriptions.extend(described.iter().map(|offset| (index, *offset)));
        for offset in mentions(text, &tool.name) {
            let (before, after) = (&text[..offset], &text[offset + tool.name.len()..]);
            let is_word = |character: char| character.is_alphanumeric() || "_$-".contains(character);
            if before.ends_with(is_word) || after.starts_with(is_word) {
                continue;
            }
            let is_string =
                ['"', '\'', '`'].iter().any(|quote| before.ends_with(*quote) && after.starts_with(*quote));
            let distance =
                described.iter().map(|other| other.abs_diff(offset)).min().filter(|bytes| *bytes < NEAR);
            let lead = &before[before.floor_char_boundary(offset.saturating_sub(20))..];
            let place = (index, offset - usize::from(is_string));
            match (is_string, distance) {
                (true, Some(bytes)) => found.push((Evidence::StringNearDescription(bytes), place)),
                (false, Some(bytes)) => found.push((Evidence::WordNearDescription(bytes), place)),
                (true, None) if regex!(r#"\bname["']?\s*:\s*.$"#).is_match(lead) => {
                    found.push((Evidence::NameField, place))
                }
                (true, None) => strings.push(place),
                (false, None) => {}
            }
        }
    }
    let is_first_argument = |(index, offset): &Place| {
        let (before, string) = scripts[*index].text.split_at(*offset);
        before.trim_end().ends_with('(') && string[tool.name.len() + 2..].starts_with(',')
    };
    let arguments = strings.iter().copied().filter(is_first_argument).collect();
    for (evidence, places) in [
        (Evidence::OnlyDescription, descriptions),
        (Evidence::OnlyFirstArgument, arguments),
        (Evidence::OnlyString, strings),
    ] {
        if let [only] = places[..] {
            found.push((evidence, only));
        }
    }
    let registration = tool.source.as_ref().and_then(|source| place_of(source, scripts));
    let is_in_call = |(_, (index, offset)): &(Evidence, Place)| {
        registration
            .is_some_and(|(own, call)| own == *index && is_argument(&scripts[own].text, call, *offset))
    };
    let best = found.iter().min().filter(|_| !found.iter().any(is_in_call));
    best.map(|(_, place)| *place).or(registration)
}

fn mentions<'t>(text: &'t str, sought: &'t str) -> impl Iterator<Item = usize> + 't {
    text.match_indices(sought).map(|(offset, _)| offset).take(MAX_MENTIONS)
}

/// The first part of a description that a string in code would spell the same way.
fn phrase_of(description: &str) -> Option<&str> {
    let is_escaped = |character: char| character.is_control() || "\"'`\\$".contains(character);
    let part = description.split(is_escaped).find(|part| part.chars().count() >= *PHRASE.start())?;
    Some(part.char_indices().nth(*PHRASE.end()).map_or(part, |(end, _)| &part[..end]))
}

/// Whether `offset` lies between the parentheses of the call that begins at `call`.
fn is_argument(text: &str, call: usize, offset: usize) -> bool {
    let mut depth = 0;
    for character in text.get(call..offset).unwrap_or_default().chars() {
        match character {
            '(' => depth += 1,
            ')' if depth <= 1 => return false,
            ')' => depth -= 1,
            _ => {}
        }
    }
    depth > 0
}

/// A column counts UTF-16 units, as the browser and source maps do.
fn source_at(script: &Script, offset: usize) -> Source {
    let before = &script.text[..offset];
    let line = before.matches('\n').count() as u32;
    let column = before.rsplit('\n').next().unwrap_or_default().encode_utf16().count() as u32;
    let column = if line == 0 { script.start.1 + column } else { column };
    Source { file: script.url.clone(), line: Some(script.start.0 + line + 1), column: Some(column + 1) }
}

/// A document may hold several scripts.
fn place_of(source: &Source, scripts: &[Script]) -> Option<Place> {
    let (line, column) = (source.line?.checked_sub(1)?, source.column?.checked_sub(1)?);
    let offset_in = |script: &Script| {
        let line = line.checked_sub(script.start.0)? as usize;
        let column = column.checked_sub(if line == 0 { script.start.1 } else { 0 })? as usize;
        let mut lines = script.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(line).map(str::len).sum();
        let mut units = 0;
        let (within, _) = lines.next()?.char_indices().find(|(_, character)| {
            units += character.len_utf16();
            units > column
        })?;
        Some(start + within)
    };
    let own = scripts.iter().enumerate().filter(|(_, script)| script.url == source.file);
    own.filter_map(|(index, script)| Some((index, offset_in(script)?))).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOOK: &str = "// é😀\nconst use = (tool) => context.registerTool(tool);";

    /// Where `add_item` is defined, if the first script registers it at its `registerTool`.
    fn defined_in(texts: &[&str]) -> String {
        let script = |(index, text): (usize, &&str)| Script {
            url: format!("{index}.js"),
            text: (*text).into(),
            ..Script::default()
        };
        let scripts: Vec<Script> = texts.iter().enumerate().map(script).collect();
        let tool = Tool {
            name: "add_item".into(),
            description: "Adds an item to the user's cart.".into(),
            source: Some(source_at(&scripts[0], texts[0].find("registerTool").unwrap())),
            ..Tool::default()
        };
        let (index, offset) = definition_of(&tool, &scripts).unwrap();
        source_at(&scripts[index], offset).to_string()
    }

    #[test]
    fn a_tool_is_found_by_its_name_and_description() {
        for (code, expected) in [
            ("log('add_item');\n\ntool(\n'add_item',\n'Adds an item to the user\\'s cart.')", "1.js:4"),
            ("({\nadd_item: {\ndescription: `Adds an item to the user's cart.` } })", "1.js:2"),
            ("case 'add_item': break;\nuse({ name: \"add_item\", description: t('add') })", "1.js:2"),
            ("\nuse({ name: `add_${kind}`,\ndescription: \"Adds an item to the user's cart.\" })", "1.js:3"),
            ("if (a == 'add_item') b();\ntool('add_item', run, t('add'))", "1.js:2"),
            ("\nconst ADD = 'add_item';", "1.js:2"),
            ("if (a == 'add_item' || b == 'add_item') add_item_now();", "0.js:2"),
        ] {
            assert_eq!(defined_in(&[HOOK, code]), expected, "{code}");
        }
    }

    #[test]
    fn a_definition_inside_the_call_keeps_the_line_of_the_call() {
        assert_eq!(defined_in(&["\nregisterTool(guard({\n  name: 'add_item',\n}))"]), "0.js:2");
    }
}
