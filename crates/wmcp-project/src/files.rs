//! Reads the user's files as people really save them.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use walkdir::{DirEntry, WalkDir};
use wmcp_os::{Shell, disk, paths};
use wmcp_types::json::{self, JsonError};
use wmcp_types::text::decode;
use wmcp_types::{Step, Tool};
use wmcp_verify::scenario::{BadFile, Document};

use crate::error::ProjectError;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// How errors name a file.
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { paths::portable(path) }
}

/// `-` is standard input.
pub fn read_text(path: &Path) -> Result<String, ProjectError> {
    read_bytes(path).map(|bytes| decode(&bytes))
}

/// The same for a caller that has words of its own for the file.
pub fn read_within_limit(path: &Path) -> io::Result<String> {
    bytes_within_limit(path).map(|bytes| decode(&bytes))
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, ProjectError> {
    bytes_within_limit(path).map_err(|source| match source.kind() {
        io::ErrorKind::FileTooLarge => ProjectError::malformed(name_of(path), source, "Split it"),
        _ => ProjectError::Unreadable { name: name_of(path), source },
    })
}

fn bytes_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))
    };
    let source: Box<dyn Read> = match path.metadata() {
        _ if path == Path::new("-") => Box::new(io::stdin()),
        Ok(file) if file.len() > MAX_FILE_BYTES => return Err(too_large()),
        _ => Box::new(std::fs::File::open(path)?),
    };
    let mut bytes = Vec::new();
    let length = source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> ProjectError {
    move |source| ProjectError::Unwritable { name: name_of(path), source }
}

/// Replaces a file whole or not at all. Creates the folder too.
pub fn write(path: &Path, text: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), ProjectError> {
    disk::replace(path, text.as_ref()).map_err(unwritable(path))
}

/// The same for a secret, which only its owner can read.
pub(crate) fn write_private(path: &Path, text: &str) -> Result<(), ProjectError> {
    disk::replace_private(path, text.as_bytes()).map_err(unwritable(path))
}

/// Copies a file that holds anything but `text` to a free name beside it, which only its owner can read.
pub fn back_up(path: &Path, text: &str) -> Result<Option<PathBuf>, ProjectError> {
    let Some(held) = std::fs::read(path).ok().filter(|held| !held.is_empty() && held != text.as_bytes())
    else {
        return Ok(None);
    };
    let free =
        (1..).map(|number| path.with_added_extension(format!("{number}.bak"))).find(|name| !name.exists());
    if let Some(name) = &free {
        disk::replace_private(name, &held).map_err(unwritable(name))?;
    }
    Ok(free)
}

pub fn to_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("all JSON is YAML")
}

/// An unquoted date is the string that it looks like.
pub(crate) fn toml_to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(toml_to_json).collect(),
        toml::Value::Table(fields) => {
            fields.into_iter().map(|(name, field)| (name, toml_to_json(field))).collect()
        }
    }
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A YAML or JSON file, whose mistakes are named by line. `manual` describes its format.
pub fn read_document<T>(
    path: &Path,
    manual: &str,
    read: impl FnOnce(&Document) -> Result<T, BadFile>,
) -> Result<T, ProjectError> {
    let text = read_text(path)?;
    let document =
        if extension(path) == "json" { Document::from_json(&text) } else { Document::from_yaml(&text) };
    document.and_then(|document| read(&document)).map_err(|BadFile { line, problem }| ProjectError::BadFile {
        place: line.map_or(name_of(path), |line| format!("{}:{line}", name_of(path))),
        problem,
        manual: manual.into(),
    })
}

/// What is at or under a folder, but for version control, dependencies and builds of Rust. Sorted.
pub(crate) fn walk(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_own = |entry: &DirEntry| entry.depth() == 0 || !is_foreign(entry.path());
    WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_own).flatten()
}

pub(crate) fn is_foreign(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name == "node_modules" || path.join("CACHEDIR.TAG").exists()
}

/// The files of [`walk`].
pub(crate) fn under(folder: &Path) -> Vec<PathBuf> {
    walk(folder).filter(|entry| !entry.file_type().is_dir()).map(DirEntry::into_path).collect()
}

fn not_json(name: String, error: &JsonError) -> ProjectError {
    ProjectError::malformed(
        name,
        format!("not valid JSON: {error}"),
        "JSON needs double quotes, and has no comments or trailing commas",
    )
}

pub fn read_json(path: &Path) -> Result<Value, ProjectError> {
    json::parse(&read_text(path)?).map_err(|error| not_json(name_of(path), &error))
}

/// The input of a call: JSON text, or `@FILE`.
pub fn read_input(argument: &str) -> Result<Value, ProjectError> {
    object_input(read_json_argument(argument, "the input")?, "the input".into())
}

/// The same, before the steps of `setup` are read. If both come on standard input, its first line is the input.
pub fn read_input_before(argument: &str, setup: Option<&Path>) -> Result<Value, ProjectError> {
    let stdin = Path::new("-");
    if argument != "@-" || setup != Some(stdin) {
        return read_input(argument);
    }
    let mut line = Vec::new();
    let read = io::stdin().lock().take(MAX_FILE_BYTES).read_until(b'\n', &mut line);
    read.map_err(|source| ProjectError::Unreadable { name: name_of(stdin), source })?;
    let name = "the first line of standard input";
    object_input(json::parse(&decode(&line)).map_err(|error| not_json(name.into(), &error))?, name.into())
}

/// The text of an argument, or of the file that `@FILE` names.
pub fn read_argument(argument: &str) -> Result<String, ProjectError> {
    argument.strip_prefix('@').map_or(Ok(argument.into()), |path| read_text(Path::new(path)))
}

/// JSON text, or `@FILE`. An error calls the text `what`.
pub fn read_json_argument(argument: &str, what: &str) -> Result<Value, ProjectError> {
    json::parse(&read_argument(argument)?).map_err(|error| match argument.strip_prefix('@') {
        Some(path) => not_json(name_of(Path::new(path)), &error),
        None if Shell::default().passes_json_arguments() => not_json(what.into(), &error),
        None => ProjectError::malformed(
            what,
            format!("not valid JSON: {error}"),
            "Windows PowerShell drops the double quotes in an argument, so pipe the JSON in and give '@-'",
        ),
    })
}

fn object_input(input: Value, name: String) -> Result<Value, ProjectError> {
    if input.is_object() {
        Ok(input)
    } else {
        Err(ProjectError::malformed(
            name,
            "a tool's input must be a JSON object",
            r#"Write it like {"name": "value"}"#,
        ))
    }
}

/// `{"tool", "input"}` lines. A JSON list of them, or a single one over several lines, works too.
pub fn read_steps(path: &Path) -> Result<Vec<Step>, ProjectError> {
    let (text, name) = (read_text(path)?, name_of(path));
    let entries: Vec<(String, Value)> = match json::parse(&text) {
        Ok(Value::Array(items)) => items
            .into_iter()
            .enumerate()
            .map(|(index, item)| (format!("{name}, item {}", index + 1), item))
            .collect(),
        Ok(only) if text.trim().contains('\n') => vec![(name, only)],
        _ => {
            let lines = text
                .lines()
                .map(|line| line.trim_start_matches('\u{feff}'))
                .enumerate()
                .filter(|(_, line)| !line.trim().is_empty());
            let parse = |(index, line): (usize, &str)| {
                let place = format!("{name}, line {}", index + 1);
                let problem = |error: JsonError| {
                    format!("not valid JSON: {}", error.to_string().replace("line 1 column", "column"))
                };
                Ok((
                    place.clone(),
                    json::parse(line)
                        .map_err(|error| ProjectError::malformed(place, problem(error), STEP_FORM))?,
                ))
            };
            lines.map(parse).collect::<Result<_, ProjectError>>()?
        }
    };
    let mut earlier = Vec::new();
    let step = |(place, entry): (String, Value)| {
        let step: Step = serde_json::from_value(entry)
            .map_err(|error| ProjectError::malformed(&place, error, STEP_FORM))?;
        wmcp_verify::trial::check_steps(&earlier, std::slice::from_ref(&step))
            .map_err(|problem| ProjectError::malformed(&place, problem, STEP_FORM))?;
        if !step.capture.is_empty() {
            earlier.push(step.clone());
        }
        Ok(Step {
            input: object_input(if step.input.is_null() { json::empty_object() } else { step.input }, place)?,
            ..step
        })
    };
    entries.into_iter().map(step).collect()
}

const STEP_FORM: &str = r#"Each line is like {"tool": "name", "input": {}}"#;

/// A list of tool definitions, an object with one under `tools`, or a single definition.
pub fn read_tools(path: &Path) -> Result<Vec<Tool>, ProjectError> {
    Some(read_tool_list(path)?).filter(|tools| !tools.is_empty()).ok_or_else(|| no_tools(path))
}

const TOOLS_FORM: &str =
    r#"It should hold a list like [{"name", "description", "inputSchema"}], as `wmcp list --json` gives"#;

fn no_tools(path: &Path) -> ProjectError {
    ProjectError::malformed(name_of(path), "it holds no tool definitions", TOOLS_FORM)
}

/// The same, where the list may be empty.
pub fn read_tool_list(path: &Path) -> Result<Vec<Tool>, ProjectError> {
    let mut document = read_json(path)?;
    let entries = match document.get_mut("tools").map(Value::take).unwrap_or(document) {
        Value::Array(entries) => entries,
        single if single.get("name").is_some() => vec![single],
        _ => return Err(no_tools(path)),
    };
    let tool = |(index, entry): (usize, Value)| {
        let malformed = |problem: String| {
            ProjectError::malformed(format!("{}, tool {}", name_of(path), index + 1), problem, TOOLS_FORM)
        };
        let entry = entry
            .get("function")
            .unwrap_or(&entry)
            .as_object()
            .ok_or_else(|| malformed("it is not an object".into()))?;
        serde_json::from_value(Value::Object(definition(entry))).map_err(|error| malformed(error.to_string()))
    };
    entries.into_iter().enumerate().map(tool).collect()
}

/// A definition under our field names, whichever tool wrote it.
fn definition(entry: &Map<String, Value>) -> Map<String, Value> {
    let parsed = |schema: &Value| {
        schema.as_str().and_then(|text| json::parse(text).ok()).unwrap_or_else(|| schema.clone())
    };
    let field = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        (_, Value::Null) => None,
        ("inputSchema" | "input_schema" | "parameters", schema) => {
            Some(("inputSchema".into(), parsed(schema)))
        }
        ("outputSchema" | "output_schema", schema) => Some(("outputSchema".into(), parsed(schema))),
        ("frame" | "page", Value::String(_)) => Some(("frame".into(), value.clone())),
        ("source", Value::String(_))
        | ("name" | "title" | "description" | "annotations" | "schemaDropped", _) => {
            Some((name.clone(), value.clone()))
        }
        ("kind", kind) if kind == "declarative" => Some((name.clone(), value.clone())),
        _ => None,
    };
    entry.iter().filter_map(field).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn saved(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        file
    }

    #[test]
    fn steps_are_read_however_the_file_was_saved() {
        let text = "{\"tool\": \"a\", \"input\": {\"city\": \"Besançon\"}}\r\n\r\n{\"tool\": \"b\"}\r\n";
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            format!("\u{feff}{text}").into_bytes(),
            utf16,
            encoding_rs::WINDOWS_1252.encode(text).0.into_owned(),
        ] {
            let steps = read_steps(saved(bytes).path()).unwrap();
            assert_eq!(steps, [Step::new("a", json!({"city": "Besançon"})), Step::new("b", json!({}))]);
        }
    }

    #[test]
    fn a_bad_step_is_named_by_its_line() {
        let error = read_steps(saved("{\"tool\": \"a\"}\n\n{\"tool\": \"b\", \"inptu\": {}}").path())
            .unwrap_err()
            .to_string();
        assert!(error.contains("line 3") && error.contains("inptu"), "{error}");
    }
}
