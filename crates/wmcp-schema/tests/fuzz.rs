//! No schema, pattern or text makes a parser panic. WMCP_FUZZ_ROUNDS makes the search longer.

use std::panic::RefUnwindSafe;
use std::thread;

use jiff::civil::date;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};
use wmcp_schema::{Clues, Fill, Gate, InputMaker, Matcher, Picks, Schema, lint, plan_probes};
use wmcp_types::Tool;

const KEYWORDS: &str = "type properties required items prefixItems enum const minimum maximum exclusiveMinimum multipleOf minLength \
    maxLength minItems maxItems uniqueItems pattern format anyOf oneOf allOf not if then $ref $defs additionalProperties \
    patternProperties propertyNames contains dependentRequired default examples description a é";
const OPERATORS: &str = "$pattern $contains $gt $gte $lt $lte $type $any $eq a b";
const TEXTS: &str = "object string integer number array null date email # #/$defs/a #/properties/a a é ^(a+)+$ [ (?i)é{2} \\p{L} \u{202e} ~1/";

fn pick(random: &mut Pcg64, words: &str) -> String {
    let words: Vec<&str> = words.split_ascii_whitespace().collect();
    words[random.random_range(0..words.len())].into()
}

fn value(random: &mut Pcg64, keys: &str, depth: u32) -> Value {
    let numbers = [
        json!(0),
        json!(1),
        json!(3),
        json!(-1),
        json!(0.1),
        json!(1e308),
        json!(-1e308),
        json!(5e-324),
        json!(u64::MAX),
        json!(i64::MIN),
    ];
    match random.random_range(0..if depth == 0 { 6 } else { 10 }) {
        0 => [Value::Null, json!(true), json!(false)][random.random_range(0..3)].clone(),
        1 | 2 => numbers[random.random_range(0..numbers.len())].clone(),
        3..=5 => pick(random, TEXTS).into(),
        6 => (0..random.random_range(0..3)).map(|_| value(random, keys, depth - 1)).collect(),
        _ => (0..random.random_range(0..4))
            .map(|_| (pick(random, keys), value(random, keys, depth - 1)))
            .collect(),
    }
}

/// Gives how many rounds got past the parser, so that a test can tell that it reached the code behind it.
fn rounds(usual: u64, check: impl Fn(&mut Pcg64) -> bool + RefUnwindSafe + Sync) -> usize {
    let count = std::env::var("WMCP_FUZZ_ROUNDS").map_or(usual, |count| count.parse().unwrap());
    let run = |seed: &u64| {
        std::panic::catch_unwind(|| check(&mut Pcg64::seed_from_u64(*seed)))
            .unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let workers = thread::available_parallelism().unwrap().get();
    let share = |first: usize| (first as u64..count).step_by(workers).filter(run).count();
    thread::scope(|scope| {
        let shares: Vec<_> = (0..workers).map(|first| scope.spawn(move || share(first))).collect();
        shares.into_iter().map(|share| share.join().unwrap()).sum()
    })
}

fn with_maker(schema: &Value, work: impl FnOnce(&InputMaker<'_>)) -> bool {
    let tool = Tool { name: "act".into(), input_schema: Some(schema.clone()), ..Tool::default() };
    lint::lint(std::slice::from_ref(&tool), lint::Origin::File);
    let compiled = Schema::compile(schema);
    compiled
        .map(|schema| {
            work(&InputMaker {
                tool: &tool,
                schema: &schema,
                clues: &Clues::default(),
                seed: 1,
                today: date(2027, 1, 1),
            })
        })
        .is_ok()
}

#[test]
fn schemas() {
    let compiled = rounds(1500, |random| {
        let mut field = json!({"type": pick(random, "string integer number array object")});
        (0..3).for_each(|_| field[pick(random, KEYWORDS)] = value(random, KEYWORDS, 2));
        let schema = json!({"type": "object", "properties": {"a": field}, "required": ["a"], "$defs": {"a": {"$ref": "#/properties/a"}}});
        Schema::compile(&schema)
            .map(Gate::new)
            .iter()
            .for_each(|gate| drop(gate.check(&json!({"a": value(random, "a b", 2)}))));
        with_maker(&schema, |maker| {
            let portable = Value::Object(maker.schema.portable());
            assert_eq!(portable["type"], "object");
            assert!(jsonschema::draft202012::meta::is_valid(&portable), "{schema} gives {portable}");
            let control = maker.make(Fill::All, &Picks::new()).map(|draft| draft.input);
            let mutations =
                plan_probes(maker, control.as_ref()).into_iter().filter_map(|probe| probe.mutation.ok());
            mutations.for_each(|mutation| {
                assert!(!maker.schema.accepts(&mutation.input), "{schema} allows {}", mutation.input)
            });
        })
    });
    assert!(compiled > 50, "{compiled}");
}

#[test]
fn patterns() {
    let read = rounds(1500, |random| {
        let Ok(matcher) = Matcher::new(&json!({"a": value(random, OPERATORS, 3)})) else { return false };
        matcher.mismatch(&json!({"a": value(random, "a b", 3)}));
        with_maker(&json!({"type": "object"}), |maker| {
            maker
                .satisfying(&matcher, true)
                .iter()
                .for_each(|made| assert!(matcher.matches(made), "{made} misses {}", matcher.source()));
        })
    });
    assert!(read > 500, "{read}");
}

/// Every message of the browser's goes through this parser.
#[test]
fn json_text() {
    let pieces = r#"{ } [ ] " " " : , \ \u \ud83d \ude00 \ud8 \\ 1 1e999 - null é 😀"#;
    let parsed = rounds(20_000, |random| {
        let inner: String = (0..random.random_range(0..5)).map(|_| pick(random, pieces)).collect();
        let text = if random.random() { format!("\"{inner}\"") } else { inner };
        let ours = wmcp_types::json::parse(&text).ok();
        serde_json::from_str::<Value>(&text)
            .into_iter()
            .for_each(|theirs| assert_eq!(ours, Some(theirs), "{text}"));
        ours.is_some()
    });
    assert!(parsed > 2000, "{parsed}");
}
