use serde_json::{Value, json};

use super::*;

fn rows(count: usize) -> Vec<Value> {
    (0..count)
        .map(|id| json!({"id": id + 100_000, "name": format!("row \"{id}\" é"), "done": false}))
        .collect()
}

fn excerpts(before: &Value, after: &Value, input: &Value) -> Excerpts {
    Excerpts::of([&before.to_string(), &after.to_string()], input)
}

#[test]
fn text_is_walked_and_written_as_its_value_is() {
    let value = json!({"a/b": [1, -2.5e30, {"c": "]},:"}], "rows": rows(6000), "end": null});
    let text = format!("{value:#}");

    assert!(is_large(&text));
    assert_eq!(serde_json::to_string_pretty(&JsonText::new(&text)).unwrap(), text);
    for pointer in ["/a~1b/1", "/a~1b/2/c", "/rows/5999", "/end", "/rows/6000", "/end/0", "end"] {
        assert_eq!(at(&text, pointer).map(value_of).as_ref(), value.pointer(pointer), "{pointer}");
    }
    let (rest, part) = parse_around(&text, "/rows").unwrap();
    assert_eq!(
        (&rest["rows"], &rest["a/b"], &value_of(part.unwrap())),
        (&Value::Null, &value["a/b"], &value["rows"])
    );
}

#[test]
fn an_outline_keeps_what_follows_a_long_list_even_in_a_string() {
    let inner = json!({"rows": rows(3000), "error": "no such page"});
    let outline = outline(&json!({"content": [{"text": inner.to_string()}], "isError": true}).to_string());
    let text = outline["content"][0]["text"].as_str().unwrap();

    assert!(text.len() < 3000 && outline["isError"] == true);
    assert_eq!(value_of(text)["error"], "no such page");
}

#[test]
fn an_outline_keeps_the_last_members_of_a_long_object() {
    let mut reply: serde_json::Map<_, _> =
        rows(3000).into_iter().map(|row| (row["id"].to_string(), row)).collect();
    reply.insert("ok".into(), false.into());
    let outline = outline(&json!(reply).to_string());

    assert!(outline["ok"] == false && outline.as_object().unwrap().len() < 200);
}

#[test]
fn a_record_that_the_input_names_is_kept_with_its_position() {
    let state = json!({"rows": rows(3000)});
    let found = excerpts(&state, &state, &json!({"name": "ROW \"2000\" É", "index": 2500}));

    assert_eq!(found.values[0], found.values[1]);
    assert_eq!(found.positions[0]["/rows"][24..], [2000, 2500]);
    assert_eq!(found.values[0]["rows"][24], state["rows"][2000]);
}

#[test]
fn a_change_of_everything_is_partial_and_still_has_the_input() {
    let found = Excerpts::of(["", &json!(rows(5000)).to_string()], &json!({"id": 104_999}));

    assert!(found.is_partial);
    assert_eq!(found.values[1].as_array().unwrap().last().unwrap()["id"], 104_999);
}

#[test]
fn a_long_text_keeps_its_difference() {
    let before = "é".repeat(50_000);
    let found =
        Excerpts::of([&before, &format!("{}milk{}", &before[..60_000], &before[60_000..])], &Value::Null);
    let [gone, come] = found.values.map(|text| text.as_str().unwrap().to_owned());

    assert!(come.len() < 5000 && !found.is_partial);
    assert_eq!(come.replace("milk", ""), gone);
}

/// Whatever is inserted, removed, changed or moved, the excerpts differ by the same items, which stand where they say.
#[test]
fn excerpts_differ_as_their_wholes_do() {
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    let rounds = std::env::var("WMCP_FUZZ_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let before = if round % 3 == 0 { (0..2500).map(|_| json!(below(4))).collect() } else { rows(300) };
        let mut after = before.clone();
        for _ in 0..below(4) {
            let [one, other] = [0, 0].map(|_| below(after.len() - 1));
            match below(4) {
                0 => after.insert(one, json!({"id": round})),
                1 => drop(after.remove(one)),
                2 => after[one] = json!("changed"),
                _ => after.swap(one, other),
            }
        }
        let wholes = [&before, &after];
        let found = excerpts(&json!({"list": before}), &json!({"list": after}), &Value::Null);
        let kept = [0, 1].map(|side| found.values[side]["list"].as_array().unwrap());

        assert_eq!(kept[0] == kept[1], before == after, "round {round}");
        for item in kept[0].iter().chain(kept[1]).chain(wholes[0]).chain(wholes[1]).step_by(7).take(40) {
            let surplus = |[one, other]: [&Vec<Value>; 2]| {
                let count = |list: &Vec<Value>| list.iter().filter(|own| *own == item).count() as i64;
                count(one) - count(other)
            };
            assert_eq!(surplus(kept), surplus(wholes), "round {round}: {item}");
        }
        for side in [0, 1] {
            let stood = found.positions[side].get("/list").into_iter().flatten();
            assert!(
                stood.zip(kept[side]).all(|(index, item)| wholes[side][*index] == *item),
                "round {round}"
            );
        }
    }
}
