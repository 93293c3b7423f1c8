//! Every control is valid and every probe invalid, by a validator that the generator does not share.

use std::path::Path;

use jiff::civil::date;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};
use wmcp_schema::{Clues, Fill, InputMaker, Picks, PlannedProbe, Schema, lint, plan_probes};
use wmcp_types::{Tool, ToolKind};

fn plan_as(kind: ToolKind, schema: &Value, seed: u64) -> Option<(Option<Value>, Vec<PlannedProbe>)> {
    let tool = Tool { name: "act".into(), input_schema: Some(schema.clone()), kind, ..Tool::default() };
    lint::lint(std::slice::from_ref(&tool), lint::Origin::File);
    let compiled = Schema::compile(schema).ok()?;
    let maker = InputMaker {
        tool: &tool,
        schema: &compiled,
        clues: &Clues::default(),
        seed,
        today: date(2027, 1, 1),
    };
    let control = maker
        .make(Fill::All, &Picks::new())
        .or_else(|| maker.make(Fill::Required, &Picks::new()))
        .map(|draft| draft.input);
    let probes = plan_probes(&maker, control.as_ref());
    Some((control, probes))
}

fn plan(schema: &Value) -> (Value, Vec<PlannedProbe>) {
    let (control, probes) = plan_as(ToolKind::Imperative, schema, 1).unwrap();
    assert_sound(schema, control.as_ref(), &probes);
    (control.unwrap(), probes)
}

fn assert_sound(schema: &Value, control: Option<&Value>, probes: &[PlannedProbe]) {
    let Ok(validator) = jsonschema::options().offline().should_validate_formats(true).build(schema) else {
        return;
    };
    assert!(control.is_none_or(|control| validator.is_valid(control)), "{control:?} for {schema}");
    for mutation in probes.iter().filter_map(|probe| probe.mutation.as_ref().ok()) {
        assert!(validator.is_valid(&mutation.control), "control {} for {schema}", mutation.control);
        assert!(!validator.is_valid(&mutation.input), "probe {} for {schema}", mutation.input);
    }
}

/// `path keyword` of the probes that can be sent, or of those that cannot.
fn listed(probes: &[PlannedProbe], sendable: bool) -> Vec<String> {
    let mut names: Vec<_> = probes
        .iter()
        .filter(|probe| probe.mutation.is_ok() == sendable)
        .map(|probe| format!("{} {}", probe.path, probe.keyword))
        .collect();
    names.dedup();
    names
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn random_schema(random: &mut Pcg64, depth: u32) -> Value {
    let low = random.random_range(0..5);
    let high = low + random.random_range(0..6);
    match random.random_range(0..if depth == 0 { 9 } else { 14 }) {
        0 => json!({"type": "string", "minLength": low, "maxLength": high}),
        1 => {
            json!({"type": "string", "pattern": (["^[A-Z]{3}-\\d{2,4}$", "^\\w+$", "a|b", "^(?=.*\\d).{4,}$"][low % 4])})
        }
        2 => json!({"type": "string", "format": (["date", "email", "uuid", "uri", "date-time"][low])}),
        3 => json!({"type": "integer", "minimum": low, "maximum": high}),
        4 => {
            json!({"type": "number", "exclusiveMinimum": low, "maximum": high + 3, "multipleOf": ([0.1, 0.5, 2.0][low % 3])})
        }
        5 => json!({"enum": ["a", "b", low, null]}),
        6 => json!({"type": ["boolean", "null"]}),
        7 => json!({"const": low}),
        8 => json!({"$ref": "#/$defs/code"}),
        9 => {
            json!({"type": "array", "items": random_schema(random, depth - 1), "minItems": low % 2, "maxItems": high + 1, "uniqueItems": high % 2 == 0})
        }
        10 => json!({"anyOf": [random_schema(random, depth - 1), random_schema(random, depth - 1)]}),
        11 => json!({"oneOf": [random_schema(random, depth - 1), {"type": "array", "minItems": 9}]}),
        12 => json!({"allOf": [random_object(random, depth - 1, true), {"required": ["a"]}]}),
        _ => random_object(random, depth - 1, high % 2 == 0),
    }
}

fn random_object(random: &mut Pcg64, depth: u32, open: bool) -> Value {
    let properties = json!({"a": random_schema(random, depth), "b/~": random_schema(random, depth)});
    json!({"type": "object", "properties": properties, "required": ["b/~"], "additionalProperties": open})
}

#[test]
fn every_control_is_valid_and_every_probe_invalid() {
    let (mut controls, mut sendable) = (0, 0);
    for seed in 0..200 {
        let mut schema = random_object(&mut Pcg64::seed_from_u64(seed), 2, false);
        schema["$defs"] = json!({"code": {"type": "string", "maxLength": 4}});
        let (control, probes) = plan_as(ToolKind::Imperative, &schema, seed).unwrap();
        assert_sound(&schema, control.as_ref(), &probes);
        controls += usize::from(control.is_some());
        sendable += probes.iter().filter(|probe| probe.mutation.is_ok()).count();
        if seed < 20 {
            assert_eq!(
                plan_as(ToolKind::Imperative, &schema, seed).unwrap().1,
                probes,
                "the same seed gives the same probes"
            );
        }
    }
    assert!(controls >= 195 && sendable > 2000, "{controls} controls, {sendable} probes");
}

#[test]
fn every_keyword_is_probed_at_depth() {
    let schema = json!({
        "type": "object", "required": ["order"], "additionalProperties": false,
        "properties": {"order": {"$ref": "#/$defs/order"}},
        "$defs": {"order": {"allOf": [object(json!({
            "lines": {"type": "array", "minItems": 1, "maxItems": 3, "uniqueItems": true, "items": object(json!({
                "sku": {"type": "string", "pattern": "^[A-Z]+-\\d+$", "minLength": 5, "maxLength": 9},
                "qty": {"type": "integer", "minimum": 2, "exclusiveMaximum": 10, "multipleOf": 2},
            }))},
            "mail": {"anyOf": [{"type": "string", "format": "email"}, {"type": "null"}]},
            "size": {"type": "string", "enum": ["S", "M"]},
            "version": {"const": 2},
        })), {"required": ["lines"]}]}},
    });
    let (_, probes) = plan(&schema);
    assert_eq!(listed(&probes, false), [""; 0]);
    let expected = "/order required,/unexpected_field additionalProperties,/order/lines required,/order type,/order/lines type,\
        /order/lines minItems,/order/lines maxItems,/order/lines uniqueItems,/order/lines/0 type,/order/lines/0/sku type,\
        /order/lines/0/sku minLength,/order/lines/0/sku maxLength,/order/lines/0/sku pattern,/order/lines/0/qty type,\
        /order/lines/0/qty minimum,/order/lines/0/qty exclusiveMaximum,/order/lines/0/qty multipleOf,/order/mail type,\
        /order/mail format,/order/size type,/order/size enum,/order/version const";
    assert_eq!(listed(&probes, true).join(","), expected);
}

#[test]
fn each_branch_of_a_union_gets_its_own_control() {
    let branch = |kind: &str, field: &str| json!({"type": "object", "required": ["kind", field], "properties": {"kind": {"const": kind}, field: {"type": "integer", "maximum": 9}}});
    let (_, probes) =
        plan(&object(json!({"pay": {"oneOf": [branch("card", "last"), branch("cash", "notes")]}})));
    let control_of = |path: &str| {
        probes
            .iter()
            .find(|probe| probe.path == path && probe.keyword == "maximum")
            .unwrap()
            .mutation
            .clone()
            .unwrap()
            .control
    };
    assert_eq!(control_of("/pay/last")["pay"]["kind"], "card");
    assert_eq!(control_of("/pay/notes")["pay"]["kind"], "cash");
}

#[test]
fn alternatives_conditions_maps_and_tuples_are_probed() {
    let mut schema = object(json!({
        "id": {"type": "string"}, "name": {"type": "string"}, "gift": {"type": "boolean"}, "card": {"type": "string"},
        "scores": {"type": "object", "additionalProperties": {"type": "integer", "maximum": 5}, "maxProperties": 2},
        "point": {"type": "array", "prefixItems": [{"type": "number"}, {"type": "string"}], "items": false},
    }));
    schema["oneOf"] = json!([{"required": ["id"]}, {"required": ["name"]}]);
    schema["if"] = json!({"properties": {"gift": {"const": true}}, "required": ["gift"]});
    schema["then"] = json!({"required": ["card"]});
    let sendable = listed(&plan(&schema).1, true);
    for wanted in [
        "/id required",
        " oneOf",
        "/card required",
        "/name type",
        "/scores/extra1 maximum",
        "/scores maxProperties",
        "/point/1 type",
        "/point items",
    ] {
        assert!(sendable.iter().any(|name| name == wanted), "{wanted} is not in {sendable:?}");
    }
}

#[test]
fn a_branch_that_allows_nothing_has_no_probes() {
    let optional = json!({"anyOf": [{"not": {}}, {"type": "string", "maxLength": 3}]});
    let (_, probes) = plan(&object(json!({"code": optional})));
    assert!(probes.iter().any(|probe| probe.keyword == "maxLength"));
    assert_eq!(listed(&probes, false), [""; 0]);
}

#[test]
fn a_field_that_the_control_lacks_is_probed_without_the_other_optional_ones() {
    let fields = json!({"view": {"type": "string"}, "date": {"type": "string"}, "event": {"const": 7}});
    let schema =
        Schema::compile(&json!({"type": "object", "properties": fields, "required": ["view"]})).unwrap();
    let (tool, clues, today) = (Tool::default(), Clues::default(), jiff::civil::date(2027, 1, 8));
    let maker = InputMaker { tool: &tool, schema: &schema, clues: &clues, seed: 0, today };
    let probes = plan_probes(&maker, Some(&json!({"view": "week", "date": "today"})));
    let probe = probes.into_iter().find(|probe| probe.path == "/event").unwrap();
    assert_eq!(probe.mutation.unwrap().control, json!({"view": "week", "event": 7}));
}

#[test]
fn what_cannot_be_probed_is_listed() {
    let (_, probes) = plan(&object(json!({
        "code": {"type": "string", "pattern": "^[A-Z]{3}$", "maxLength": 3},
        "secret": {"type": "string", "format": "password"},
        "never": {"type": "integer", "minimum": 2, "maximum": 1},
    })));
    assert_eq!(
        listed(&probes, false),
        ["/code maxLength", "/secret format", "/never type", "/never minimum", "/never maximum"]
    );
}

#[test]
fn a_recursive_schema_is_followed_once() {
    let (_, probes) = plan(&object(
        json!({"n": {"type": "integer"}, "children": {"type": "array", "items": {"$ref": "#"}}}),
    ));
    assert!(listed(&probes, true).contains(&"/children/0/n type".to_owned()));
    assert!(probes.len() < 60);
}

#[test]
fn a_form_gets_no_value_that_the_browser_would_coerce() {
    let (_, probes) =
        plan_as(ToolKind::Declarative, &object(json!({"n": {"type": "number"}, "s": {"type": "string"}})), 1)
            .unwrap();
    let sent = |field: &str| {
        json!(
            probes
                .iter()
                .filter(|probe| probe.path[1..] == *field)
                .map(|probe| probe.mutation.clone().unwrap().input[field].clone())
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(sent("n"), json!([null, [], {}, "text"]));
    assert_eq!(sent("s"), json!([null, [], {}]));
}

#[test]
fn controls_are_what_a_person_would_send() {
    let (control, _) = plan(&object(json!({
        "guest_email": {"type": "string"},
        "check_in": {"type": "string", "format": "date"},
        "check_out": {"type": "string", "format": "date"},
        "city": {"type": "string", "description": "Where (e.g. Porto, Faro)"},
        "reason": {"enum": ["", "late"]},
        "rooms": {"type": "integer", "default": 3},
    })));
    let expected = json!({"guest_email": "ada@example.com", "check_in": "2027-01-08", "check_out": "2027-01-11", "city": "Porto", "reason": "late", "rooms": 3});
    assert_eq!(control, expected);
}

/// Checks the inputs made for a schema. Gives the number of probes that can be sent.
fn sound_probes(schema: &Value) -> usize {
    let Some((control, probes)) = plan_as(ToolKind::Imperative, schema, 1) else { return 0 };
    assert_sound(schema, control.as_ref(), &probes);
    probes.iter().filter(|probe| probe.mutation.is_ok()).count()
}

/// A tool's input is an object, so other schemas are exercised as a field.
fn as_field(schema: &Value) -> Value {
    json!({"type": "object", "properties": {"field": schema}, "required": ["field"]})
}

/// The file holds a list of objects with an `inputSchema`, or with a `schema` as in the JSON Schema Test Suite.
fn schemas_in(file: &Path) -> Vec<Value> {
    let entries: Vec<Value> = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    entries.iter().filter_map(|entry| entry.get("inputSchema").or(entry.get("schema"))).cloned().collect()
}

/// `WMCP_SCHEMAS=FILE:FILE` adds files of your own.
#[test]
fn outside_schemas() {
    let demos = schemas_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/demo-tools.json"));
    assert_eq!(demos.len(), 46);
    for schema in &demos {
        let (_, probes) = plan(schema);
        let has_fields = schema["properties"].as_object().is_some_and(|fields| !fields.is_empty());
        assert!(!has_fields || !listed(&probes, true).is_empty(), "no probe for {schema}");
        assert!(sound_probes(&as_field(schema)) > 0, "no probe for {schema} as a field");
    }

    let Some(files) = std::env::var_os("WMCP_SCHEMAS") else { return };
    let schemas: Vec<Value> = std::env::split_paths(&files).flat_map(|file| schemas_in(&file)).collect();
    let sendable: usize =
        schemas.iter().map(|schema| sound_probes(schema) + sound_probes(&as_field(schema))).sum();
    println!("{} schemas, {sendable} probes", schemas.len());
    assert!(!schemas.is_empty());
}
