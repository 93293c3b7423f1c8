//! Compares two schemas, by asking whether the second allows all that the first does.

use std::collections::HashSet;

use serde_json::Value;
use wmcp_types::Impact;
use wmcp_types::json::child_pointer;
use wmcp_types::text::clip;

use super::Change;
use crate::shape::{Kind, Shape, shapes};
use crate::walk::Node;
use crate::{Schema, pattern, same_value};

/// What these allow cannot be compared, only whether they changed.
const OPAQUE: [&str; 13] = [
    "not",
    "if",
    "then",
    "else",
    "contains",
    "minContains",
    "maxContains",
    "propertyNames",
    "patternProperties",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedProperties",
    "unevaluatedItems",
];
const ALL_KINDS: [Kind; 6] =
    [Kind::Object, Kind::Array, Kind::String, Kind::Number, Kind::Boolean, Kind::Null];
const MAX_COMPARISONS: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    /// A caller relies on what it may send.
    Input,
    /// A caller relies on what cannot come back. So the comparison runs backwards: its `old` is the newer schema.
    Output,
}

impl Side {
    fn pick<T>(self, for_input: T, for_output: T) -> T {
        if self == Self::Input { for_input } else { for_output }
    }

    /// Puts a comparison's `old` and `new` in the order of time, and back.
    fn in_time<T: Clone>(self, old: T, new: T) -> (T, T) {
        self.pick((old.clone(), new.clone()), (new, old))
    }
}

pub(super) fn changes(earlier: &Schema, later: &Schema, side: Side) -> Vec<Change> {
    let (old, new) = side.in_time(earlier, later);
    Comparison { old, new, side, under_way: HashSet::new(), steps: 0 }.nodes(&[old.root()], &[new.root()], "")
}

fn breaking_if(narrowed: bool) -> Impact {
    if narrowed { Impact::Breaking } else { Impact::Compatible }
}

struct Comparison<'s> {
    old: &'s Schema,
    new: &'s Schema,
    side: Side,
    /// The pairs of subschemas on the way here, which ends a recursion.
    under_way: HashSet<[Vec<String>; 2]>,
    steps: usize,
}

/// The kinds of value that a shape lets through. A tool's whole input is an object.
fn allowed_kinds(shape: &Shape<'_>, is_whole_input: bool) -> Vec<Kind> {
    match shape.options() {
        _ if shape.parts.iter().any(|part| *part.value == false) => Vec::new(),
        _ if is_whole_input => vec![Kind::Object],
        _ if shape.all("type").next().is_some() => shape.kinds(),
        Some(options) => crate::shape::distinct(options.into_iter().map(Kind::of)),
        None => ALL_KINDS.into(),
    }
}

fn covers(kinds: &[Kind], kind: Kind) -> bool {
    kinds.contains(&kind) || (kind == Kind::Integer && kinds.contains(&Kind::Number))
}

fn listed<'v>(values: impl IntoIterator<Item = &'v Value>) -> String {
    clip(&values.into_iter().map(Value::to_string).collect::<Vec<_>>().join(", "), 200)
}

impl<'s> Comparison<'s> {
    /// Each way to be valid before must still be one. It is compared with the branch that changes it least.
    fn nodes(&mut self, old: &[Node<'s>], new: &[Node<'s>], path: &str) -> Vec<Change> {
        self.steps += 1;
        if self.steps > MAX_COMPARISONS {
            return vec![Change::new(
                "",
                "inputSchema",
                Impact::Unknown,
                "the schema is too large to compare in full",
            )];
        }
        let pair = [old, new].map(|nodes| nodes.iter().map(|node| node.pointer.clone()).collect::<Vec<_>>());
        if !self.under_way.insert(pair.clone()) {
            return Vec::new();
        }
        let is_whole_input = path.is_empty() && self.side == Side::Input;
        let (lost, gained) = self.side.in_time("no longer", "now");
        let (before, after) = (shapes(self.old, old), shapes(self.new, new));
        let mut changes = Vec::new();
        for shape in &before {
            if let Some(options) = shape.options() {
                changes.extend(self.options(options, shape, &after, path));
                continue;
            }
            for kind in allowed_kinds(shape, is_whole_input) {
                let fitting =
                    after.iter().filter(|other| covers(&allowed_kinds(other, is_whole_input), kind));
                let compared: Vec<Vec<Change>> =
                    fitting.map(|other| self.shapes(kind, shape, other, path)).collect();
                let cost =
                    |changes: &Vec<Change>| (changes.iter().map(|change| change.impact).max(), changes.len());
                changes.extend(compared.into_iter().min_by_key(cost).unwrap_or_else(|| {
                    vec![Change::new(
                        path,
                        "type",
                        Impact::Breaking,
                        format!("it can {lost} be of type {}", kind_name(kind)),
                    )]
                }));
            }
        }
        let kinds_before: Vec<Kind> =
            before.iter().flat_map(|shape| allowed_kinds(shape, is_whole_input)).collect();
        for kind in after
            .iter()
            .flat_map(|shape| allowed_kinds(shape, is_whole_input))
            .filter(|kind| !covers(&kinds_before, *kind))
        {
            changes.push(Change::new(
                path,
                "type",
                Impact::Compatible,
                format!("it can {gained} be of type {}", kind_name(kind)),
            ));
        }
        self.under_way.remove(&pair);
        changes
    }

    /// A list of values can be tried one by one.
    fn options(&self, options: Vec<&Value>, old: &Shape<'s>, new: &[Shape<'s>], path: &str) -> Vec<Change> {
        let is_lost = |value: &&Value| {
            old.accepts(self.old, value) && !new.iter().any(|shape| shape.accepts(self.new, value))
        };
        let lost: Vec<&Value> = options.iter().copied().filter(is_lost).collect();
        let gained = match new {
            [only] => match only.options() {
                Some(now) => {
                    listed(now.into_iter().filter(|value| !options.iter().any(|old| same_value(old, value))))
                }
                None => "values outside its list".into(),
            },
            _ => String::new(),
        };
        let narrowed = (!lost.is_empty()).then(|| {
            Change::new(
                path,
                "enum",
                Impact::Breaking,
                format!("it {} {}", self.side.pick("no longer takes", "can now be"), listed(lost)),
            )
        });
        let widened = (!gained.is_empty()).then(|| {
            Change::new(
                path,
                "enum",
                Impact::Compatible,
                format!("it {} {gained}", self.side.pick("now takes", "can no longer be")),
            )
        });
        narrowed.into_iter().chain(widened).collect()
    }

    fn shapes(&mut self, kind: Kind, old: &Shape<'s>, new: &Shape<'s>, path: &str) -> Vec<Change> {
        let mut changes = Vec::new();
        if let Some(options) = new.options().filter(|options| kind != Kind::Boolean || options.len() < 2) {
            changes.push(Change::new(
                path,
                "enum",
                Impact::Breaking,
                format!("it {} only {}", self.side.pick("now takes", "is no longer"), listed(options)),
            ));
        }
        changes.extend(bounds(kind, old, new, path, self.side));
        let plain = ["multipleOf", "pattern", "format", "uniqueItems", "default", "description"];
        for keyword in plain.into_iter().chain(OPAQUE).filter(|keyword| kind.heeds(keyword)) {
            let [before, after] = [old, new].map(|shape| {
                shape
                    .all(keyword)
                    .filter(|value| !(keyword == "uniqueItems" && **value == false))
                    .collect::<Vec<_>>()
            });
            if before != after {
                let shown = |values: &[&Value]| {
                    if values.is_empty() { "not set".into() } else { listed(values.iter().copied()) }
                };
                let (was, is) = self.side.in_time(shown(&before), shown(&after));
                let message = match keyword {
                    "description" => "its description changed".into(),
                    _ => format!("{keyword} was {was}, and is {is}"),
                };
                changes.push(Change::new(
                    path,
                    keyword,
                    self.impact(keyword, kind, [old, new], [&before, &after]),
                    message,
                ));
            }
        }
        match kind {
            Kind::Object => changes.extend(self.fields(old, new, path)),
            Kind::Array => {
                let leading = old.tuple_length().max(new.tuple_length());
                for index in 0..=leading {
                    let step = if index == leading { "*".into() } else { index.to_string() };
                    changes.extend(self.nodes(&old.item(index), &new.item(index), &format!("{path}/{step}")));
                }
            }
            _ => {}
        }
        changes
    }

    /// Of a keyword whose values differ.
    fn impact(
        &self,
        keyword: &str,
        kind: Kind,
        [old, new]: [&Shape<'s>; 2],
        [before, after]: [&[&Value]; 2],
    ) -> Impact {
        let numbers =
            |values: &[&Value]| values.iter().filter_map(|value| value.as_f64()).collect::<Vec<_>>();
        match keyword {
            "default" | "description" => Impact::Compatible,
            _ if after.iter().all(|value| before.contains(value))
                && !keyword.ends_with("Properties")
                && keyword != "if" =>
            {
                Impact::Compatible
            }
            "multipleOf" => {
                let steps =
                    [numbers(before), Vec::from_iter((kind == Kind::Integer).then_some(1.0))].concat();
                let divides =
                    |by: &f64| steps.iter().any(|step| (step / by - (step / by).round()).abs() < 1e-9);
                breaking_if(!numbers(after).iter().all(divides))
            }
            "pattern" if !before.is_empty() => {
                let sources = before.iter().filter_map(|source| source.as_str());
                let samples = sources.flat_map(|source| {
                    [1, 6, 40].into_iter().flat_map(move |length| pattern::samples(source, length, 1))
                });
                let is_lost =
                    |sample: Value| old.accepts(self.old, &sample) && !new.accepts(self.new, &sample);
                if samples.map(Value::String).any(is_lost) { Impact::Breaking } else { Impact::Unknown }
            }
            "pattern" | "format" | "uniqueItems" | "dependentRequired" => Impact::Breaking,
            _ => Impact::Unknown,
        }
    }

    fn fields(&mut self, old: &Shape<'s>, new: &Shape<'s>, path: &str) -> Vec<Change> {
        let (names_before, names_after) = (old.property_names(), new.property_names());
        let (required_before, required_after) = (old.required(), new.required());
        let mut changes = Vec::new();
        for name in crate::shape::distinct(names_before.iter().chain(&names_after)) {
            let field = child_pointer(path, name);
            let (was_known, is_known) = (names_before.contains(name), names_after.contains(name));
            let before = was_known.then(|| required_before.contains(name));
            let after = is_known.then(|| required_after.contains(name));
            let change = field_change(self.side, self.side.in_time(before, after));
            changes.extend(
                change.map(|(subject, impact, message)| Change::new(&field, subject, impact, message)),
            );
            if was_known && is_known {
                changes.extend(self.nodes(&old.property(name), &new.property(name), &field));
            }
        }
        let others = [old, new].map(|shape| {
            shape.parts.iter().filter_map(|part| part.child("additionalProperties")).collect::<Vec<_>>()
        });
        match others.each_ref().map(|nodes| nodes.iter().any(|node| *node.value == false)) {
            [false, false] => changes.extend(self.nodes(&others[0], &others[1], &format!("{path}/*"))),
            [true, true] => {}
            // A caller passes over the fields that it does not know.
            _ if self.side == Side::Output => {}
            [_, closed] => {
                let message =
                    if closed { "other fields are now refused" } else { "other fields are now allowed" };
                changes.push(Change::new(path, "additionalProperties", breaking_if(closed), message));
            }
        }
        changes
    }
}

/// From whether the field was required and whether it is, each `None` where there is no such field.
fn field_change(
    side: Side,
    required: (Option<bool>, Option<bool>),
) -> Option<(&'static str, Impact, &'static str)> {
    Some(match (side, required) {
        (_, (_, None)) => ("field", Impact::Breaking, "the field is gone"),
        (Side::Input, (None, Some(true))) => ("required", Impact::Breaking, "a new field is required"),
        (Side::Input, (None, _)) => ("field", Impact::Compatible, "a new field is optional"),
        (Side::Input, (Some(false), Some(true))) => {
            ("required", Impact::Breaking, "the field is now required")
        }
        (Side::Input, (Some(true), Some(false))) => {
            ("required", Impact::Compatible, "the field is now optional")
        }
        (Side::Output, (None, _)) => ("field", Impact::Compatible, "the field is new"),
        (Side::Output, (Some(false), Some(true))) => {
            ("required", Impact::Compatible, "the field is now always there")
        }
        (Side::Output, (Some(true), Some(false))) => {
            ("required", Impact::Breaking, "the field may now be missing")
        }
        _ => return None,
    })
}

fn kind_name(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

/// The lower and the upper bound on a number, or on a length.
fn bounds(kind: Kind, old: &Shape<'_>, new: &Shape<'_>, path: &str, side: Side) -> Vec<Change> {
    let ends: [(&str, &str, f64); 2] = match kind {
        Kind::Integer | Kind::Number => {
            [("minimum", "exclusiveMinimum", 1.0), ("maximum", "exclusiveMaximum", -1.0)]
        }
        Kind::String => [("minLength", "", 1.0), ("maxLength", "", -1.0)],
        Kind::Array => [("minItems", "", 1.0), ("maxItems", "", -1.0)],
        Kind::Object => [("minProperties", "", 1.0), ("maxProperties", "", -1.0)],
        Kind::Boolean | Kind::Null => return Vec::new(),
    };
    let compare = |(inclusive, exclusive, sign): (&'static str, &'static str, f64)| {
        // With its sign turned, an upper bound is a lower one. The higher it is, the less it allows.
        let tightest = |shape: &Shape<'_>| {
            let limits = |keyword: &'static str| {
                shape
                    .all(keyword)
                    .filter_map(Value::as_f64)
                    .map(move |limit| (keyword, limit))
                    .collect::<Vec<_>>()
            };
            let height = |(keyword, limit): (&str, f64)| match (kind == Kind::Number, keyword == exclusive) {
                (true, true) => (limit * sign).next_up(),
                (true, false) => limit * sign,
                (false, true) => (limit * sign).floor() + 1.0,
                (false, false) => (limit * sign).ceil(),
            };
            let least = if exclusive.is_empty() && sign > 0.0 { 0.0 } else { f64::NEG_INFINITY };
            let found = [limits(inclusive), limits(exclusive)]
                .concat()
                .into_iter()
                .max_by(|a, b| height(*a).total_cmp(&height(*b)));
            found.map_or((least, "no limit".to_owned()), |bound| {
                (height(bound), format!("{} {}", bound.0, bound.1))
            })
        };
        let ((before, was), (after, is)) = (tightest(old), tightest(new));
        let (was, is) = side.in_time(was, is);
        (before != after).then(|| {
            Change::new(path, inclusive, breaking_if(after > before), format!("it had {was}, and has {is}"))
        })
    };
    ends.into_iter().filter_map(compare).collect()
}
