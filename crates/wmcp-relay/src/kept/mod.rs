//! Holds each answer to `--max-output`, and keeps what was cut so that it can be read on.

mod prune;

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::{Value, json};
use wmcp_types::large::{self, JsonText, pieces};
use wmcp_types::text::clip;

use self::prune::{Cut, length, prune, size};
use crate::sync::lock;
use crate::text::UNTRUSTED;
use crate::{Answer, RelayError};

const KEPT_RESULTS: usize = 50;
const KEPT_BYTES: usize = 32 << 20;
/// A result has room for this much of the page's words, even if its own then take it over the limit.
const LEAST_ROOM: usize = 500;
/// How many cut places a notice names: the innermost ones.
const NAMED_CUTS: usize = 4;
const NAMED_FIELDS: usize = 150;
const OUTPUT: &str = "output";
const RESULT_ID: &str = "resultId";

/// The latest values that were cut, as JSON text, by id.
#[derive(Default)]
pub(crate) struct Kept(Mutex<VecDeque<(String, String)>>);

/// A part of a kept value.
pub(crate) struct Reading {
    pub id: String,
    pub pointer: String,
    pub offset: usize,
}

impl Kept {
    fn keep(&self, json: String) -> String {
        let id = format!("r_{}", &uuid::Uuid::new_v4().simple().to_string()[..10]);
        let mut kept = lock(&self.0);
        kept.push_back((id.clone(), json));
        while kept.len() > KEPT_RESULTS
            || (kept.len() > 1 && kept.iter().map(|(_, text)| text.len()).sum::<usize>() > KEPT_BYTES)
        {
            kept.pop_front();
        }
        id
    }

    /// An answer that is text has been fitted by `fit_text`, and a reading fits already.
    pub fn fit(&self, mut answer: Answer, limit: usize) -> Answer {
        let large_output = answer.large_output.take();
        let is_long =
            large_output.is_some() || (answer.text.len() > limit && answer.text.chars().count() > limit);
        if let Some(data) = answer.data.as_mut().filter(|data| is_long && data.get(RESULT_ID).is_none()) {
            self.fit_object(data, large_output, limit);
            answer.text = data.to_string();
        }
        answer
    }

    /// Shortens the long fields of a result, which share the room. Each is kept under an id of its own.
    fn fit_object(&self, result: &mut Value, mut large_output: Option<JsonText>, limit: usize) {
        let least = limit.min(LEAST_ROOM);
        let mut long: Vec<(String, String)> = Vec::new();
        for (name, field) in result.as_object_mut().into_iter().flatten() {
            let whole =
                large_output.take_if(|_| name == OUTPUT).and_then(|whole| serde_json::to_string(&whole).ok());
            let json = whole.unwrap_or_else(|| field.to_string());
            if json.chars().count() > if name == OUTPUT { least + 2 } else { LEAST_ROOM } {
                field.take();
                long.push((name.clone(), json));
            }
        }
        long.sort_by_cached_key(|(_, json)| json.chars().count());
        let mut ids = vec![None; long.len()];
        let frame = result.take();
        *result = within(limit, size(&frame), |room| {
            let (mut fitted, mut left, mut notices) = (frame.clone(), room, Vec::new());
            for (index, (name, field)) in long.iter().enumerate() {
                let mut cuts = Vec::new();
                fitted[name] = prune(field, "", 0, (left / (long.len() - index)).max(least), &mut cuts);
                left = left.saturating_sub(size(&fitted[name]));
                if !cuts.is_empty() {
                    let id = ids[index].get_or_insert_with(|| self.keep(field.clone()));
                    notices.push(notice(name, id, &cuts));
                    if name == OUTPUT || fitted.get(RESULT_ID).is_none() {
                        fitted[RESULT_ID] = id.as_str().into();
                    }
                }
            }
            if !notices.is_empty() {
                fitted["truncated"] = notices.join(" ").into();
            }
            fitted
        });
    }

    /// The whole lines that fit, and a line on how to get the rest.
    pub fn fit_text(&self, text: String, limit: usize) -> String {
        let total = text.chars().count();
        if total <= limit.max(LEAST_ROOM) {
            return text;
        }
        let id = self.keep(json!(text).to_string());
        let rest =
            |end| notice("text", &id, &[Cut { pointer: String::new(), end, total, unit: "characters" }]);
        let room = limit.saturating_sub(rest(total).len() + 1).max(LEAST_ROOM);
        let fitting: String = text.chars().take(room).collect();
        let shown = match fitting.rfind('\n') {
            Some(end) if end > fitting.len() / 2 => &fitting[..end],
            _ => &fitting,
        };
        format!("{shown}\n{}", rest(shown.chars().count()))
    }

    pub fn read(&self, Reading { id, pointer, offset }: &Reading, limit: usize) -> Result<Value, RelayError> {
        let kept = lock(&self.0);
        let (_, whole) =
            kept.iter().find(|(kept, _)| kept == id).ok_or_else(|| RelayError::NoSuchResult(id.clone()))?;
        let value = large::at(whole, pointer).ok_or_else(|| nothing_at(whole, pointer))?;
        let (total, unit) = length(value).unwrap_or((0, "parts"));
        if *offset > total {
            return Err(RelayError::Arguments(format!("`offset` is past the end: there are {total} {unit}")));
        }
        let frame =
            json!({RESULT_ID: id, "pointer": pointer, "offset": offset, "total": total, "notice": UNTRUSTED});
        Ok(within(limit, size(&frame), |room| {
            let (mut reading, mut cuts) = (frame.clone(), Vec::new());
            reading[OUTPUT] = prune(value, pointer, *offset, room.max(limit.min(LEAST_ROOM)), &mut cuts);
            if let Some(cut) = cuts.last() {
                reading["truncated"] = notice(OUTPUT, id, &cuts).into();
                if cut.pointer == *pointer {
                    reading["nextOffset"] = cut.end.into();
                }
            }
            reading
        }))
    }
}

/// What `build` makes of the most room that leaves its result within the limit. `taken` is the least that it adds.
fn within(limit: usize, taken: usize, mut build: impl FnMut(usize) -> Value) -> Value {
    let mut room = limit.saturating_sub(taken);
    loop {
        let built = build(room);
        let excess = size(&built).saturating_sub(limit);
        if excess == 0 || room == 0 {
            return built;
        }
        // Less room changes nothing until a whole item goes.
        room = room.saturating_sub(excess.max(limit / 50));
    }
}

fn notice(field: &str, id: &str, cuts: &[Cut]) -> String {
    let place = |cut: &Cut| {
        let at =
            if cut.pointer.is_empty() { String::new() } else { format!(" at {}", clip(&cut.pointer, 200)) };
        format!("to {} of {} {}{at}", cut.end, cut.total, cut.unit)
    };
    let places: Vec<String> = cuts.iter().take(NAMED_CUTS).map(place).collect();
    let more = if cuts.len() > NAMED_CUTS { ", and further out" } else { "" };
    let read_on =
        |cut: &Cut| json!({RESULT_ID: id, "pointer": clip(&cut.pointer, LEAST_ROOM), "offset": cut.end});
    let outermost =
        cuts[1..].last().map(|cut| format!(", and {} after that", read_on(cut))).unwrap_or_default();
    format!(
        "The {field} was truncated {}{more}. webmcp_read_result {} reads on{outermost}.",
        places.join(", and "),
        read_on(&cuts[0])
    )
}

/// Says what there is at the nearest place that exists.
fn nothing_at(whole: &str, pointer: &str) -> RelayError {
    let mut parents = std::iter::successors(Some(pointer), |inner| Some(inner.rsplit_once('/')?.0));
    let (parent, value) =
        parents.find_map(|parent| Some((parent, large::at(whole, parent)?))).unwrap_or(("", whole));
    let has = match value.chars().next() {
        Some('{') => {
            let names = pieces(value).take(NAMED_FIELDS).map(|field| field.name());
            format!("has the fields {}", clip(&Vec::from_iter(names).join(", "), 300))
        }
        Some('[') => format!("has {} items", pieces(value).count()),
        _ => "has no parts".into(),
    };
    RelayError::Arguments(format!(
        "the output has nothing at {pointer:?}, which must be like /rows/0. The value at {parent:?} {has}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 2000;

    fn fitted(kept: &Kept, result: Value) -> Value {
        let answer = kept.fit(Answer::json(&result), LIMIT);
        assert!(answer.text.chars().count() <= LIMIT, "{}", answer.text);
        serde_json::from_str(&answer.text).unwrap()
    }

    /// The value at `pointer`, put together from readings alone.
    fn read_whole(kept: &Kept, id: &str, pointer: &str) -> Value {
        let read = |offset| {
            let reading =
                kept.read(&Reading { id: id.into(), pointer: pointer.into(), offset }, LIMIT).unwrap();
            assert!(size(&reading) <= LIMIT, "{reading}");
            reading
        };
        let first = read(0);
        if first.get("truncated").is_none() {
            return first[OUTPUT].clone();
        }
        let mut parts = vec![first];
        while let Some(offset) = parts.last().unwrap()["nextOffset"].as_u64() {
            parts.push(read(offset as usize));
        }
        let outputs = parts.iter().map(|part| &part[OUTPUT]);
        let inner = |key: &str| read_whole(kept, id, &wmcp_types::json::child_pointer(pointer, key));
        match &parts[0][OUTPUT] {
            Value::String(_) => outputs.filter_map(Value::as_str).collect::<String>().into(),
            Value::Array(_) => (0..outputs.filter_map(Value::as_array).flatten().count())
                .map(|index| inner(&index.to_string()))
                .collect(),
            _ => outputs
                .filter_map(Value::as_object)
                .flatten()
                .map(|(key, _)| (key.clone(), inner(key)))
                .collect(),
        }
    }

    #[test]
    fn a_long_list_keeps_whole_rows_and_what_follows_them() {
        let rows: Value = (0..200).map(|id| json!({"id": id, "name": "a \"row\""})).collect();

        let result =
            fitted(&Kept::default(), json!({"status": "Completed", "output": {"rows": rows, "total": 200}}));

        let shown = result[OUTPUT]["rows"].as_array().unwrap();
        assert_eq!(shown[..], rows.as_array().unwrap()[..shown.len()]);
        assert!(shown.len() > 40 && result[OUTPUT]["total"] == 200);
        assert!(
            result["truncated"].as_str().unwrap().contains(&format!("{} of 200 items at /rows", shown.len()))
        );
    }

    #[test]
    fn any_output_fits_and_can_be_read_whole() {
        let text = "é\"\n\u{1}😀".repeat(1500);
        let many: Value = (0..300).map(|index| (format!("a/{index}"), json!([index, "x"]))).collect();
        for output in [json!(text), json!([[text, 1], 2, text]), json!({"a": text, "b": text, "c": 1}), many]
        {
            let kept = Kept::default();

            let result =
                fitted(&kept, json!({"status": "Completed", "output": output, "calls": vec!["a line"; 900]}));

            assert_eq!(read_whole(&kept, result[RESULT_ID].as_str().unwrap(), ""), output);
        }
    }

    #[test]
    fn a_reading_of_nothing_says_what_there_is() {
        let kept = Kept::default();
        let id = kept.keep(json!({"rows": [1]}).to_string());
        let error = |id: &str, pointer: &str, offset| {
            kept.read(&Reading { id: id.into(), pointer: pointer.into(), offset }, LIMIT)
                .unwrap_err()
                .to_string()
        };

        assert!(error(&id, "/output/rows", 0).contains("has the fields rows"));
        assert!(error(&id, "/rows", 2).contains("there are 1 items"));
        assert!(error("r_0", "", 0).contains("no result"));
    }
}
