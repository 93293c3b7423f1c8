//! A file of scenario tests.

use wmcp_types::Step;

use super::step::Names;
use super::{BadFile, Document, Place, TestStep};

/// The JSON Schema of such a file, for editors.
pub const SCHEMA: &str = include_str!("../../../../schemas/scenario.schema.json");

#[derive(Debug, Clone)]
pub struct Scenario {
    pub target: Option<String>,
    pub tests: Vec<Test>,
}

#[derive(Debug, Clone)]
pub struct Test {
    pub name: String,
    pub line: Option<u64>,
    /// In place of the file's.
    pub target: Option<String>,
    /// One of the project's users: its own, or else the file's.
    pub user: Option<String>,
    pub skip: bool,
    /// The file's `beforeEach`, and then its own.
    pub steps: Vec<TestStep>,
}

impl Scenario {
    pub fn read(document: &Document) -> Result<Self, BadFile> {
        Self::read_after(document, &[])
    }

    /// The tests may use what `setup` captures.
    pub fn read_after(document: &Document, setup: &[Step]) -> Result<Self, BadFile> {
        let file = document.root();
        file.only(&["target", "user", "timeout", "beforeEach", "tests", "$schema"], "a scenario file")?;
        let text_of =
            |place: &Place<'_>, key| place.optional(key).map(|own| own.text().map(str::to_owned)).transpose();
        let (timeout, user) = (file.positive("timeout")?, text_of(&file, "user")?);
        let read_test = |test: &Place<'_>| {
            test.only(&["name", "target", "user", "timeout", "skip", "steps"], "a test")?;
            let (timeout, mut names) = (test.positive("timeout")?.or(timeout), Names::after(setup));
            let mut steps = Vec::new();
            for list in file.optional("beforeEach").into_iter().chain([test.get("steps")]) {
                steps.extend(TestStep::read_after(&list, timeout, &mut names)?);
            }
            Ok(Test {
                name: test.get("name").text()?.into(),
                line: test.line(),
                target: text_of(test, "target")?,
                user: text_of(test, "user")?.or(user.clone()),
                skip: test.flag("skip")?,
                steps,
            })
        };
        Ok(Self {
            target: text_of(&file, "target")?,
            tests: file.get("tests").some_items()?.iter().map(read_test).collect::<Result<_, _>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::expectations::OF_PAGE;
    use super::super::forms::FORMS;
    use super::*;

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (step, line, problem) in [
            ("clik: a", 4, "no step `clik`. Did you mean `click`?"),
            ("clal: a\n    expect: {}", 4, "Did you mean `call`?"),
            ("call: a\n    inptu: {}", 5, "Did you mean `input`?"),
            ("call: a\n    expect:\n      cliam: success", 6, "Did you mean `claim`?"),
            ("call: a\n    expect: { claim: ok }", 5, "one of success, refusal, unclear"),
            ("call: a\n    expect:\n      output:\n        b: { $gtt: 1 }", 7, "Did you mean `$gt`?"),
            ("call: a\n    input: { b: '{{slot}}' }", 5, "no earlier step captures `slot`"),
            ("call: a\n    input: { b: '{{slot.id}}' }", 5, "no earlier step captures `slot`"),
            ("call: a\n    input: { b: 'x {{slot id}}' }", 5, "`{{slot id}}` is no template"),
            ("stub: /a\n    status: 99", 5, "an HTTP status"),
            ("check: a\n    mode: twice", 5, "once or retry"),
            ("call: a\n    capture: { b: slots }", 5, "JSON Pointer"),
            ("click: #confirm", 4, "in quotes"),
            ("fill: a", 4, "`value` must be"),
            ("await: a", 4, "no earlier step starts `a`"),
            ("url: /a", 4, "- expect: { url:"),
            ("call: a\n    call: b", 5, "not valid YAML"),
        ] {
            let text = format!("tests:\n- name: t\n  steps:\n  - {step}");
            let error =
                Document::from_yaml(&text).and_then(|document| Scenario::read(&document)).unwrap_err();
            assert!(error.line == Some(line) && error.problem.contains(problem), "{step}: {error:?}");
        }
    }

    #[test]
    fn the_published_schema_has_the_keys_that_are_read() {
        let schema: Value = serde_json::from_str(SCHEMA).unwrap();
        let keys = |node: &Value| -> Vec<String> {
            let node =
                node["$ref"].as_str().map_or(node, |reference| schema.pointer(&reference[1..]).unwrap());
            sorted(node["properties"].as_object().unwrap().keys().cloned().collect())
        };
        fn sorted(mut keys: Vec<String>) -> Vec<String> {
            keys.sort();
            keys.dedup();
            keys
        }
        let owned = |lists: [&[&str]; 2]| sorted(lists.concat().into_iter().map(str::to_owned).collect());
        let steps = schema["$defs"]["step"]["anyOf"].as_array().unwrap();
        assert_eq!(steps.len(), FORMS.len());
        for (form, step) in FORMS.iter().zip(steps) {
            assert_eq!(keys(step), owned([&[form.word, "expect", "timeout"], form.keys]));
            assert_eq!(keys(&step["properties"]["expect"]), owned([form.expects, OF_PAGE]));
        }
    }
}
