//! The patterns of tests and evals.

use serde_json::Value;
use wmcp_types::json::child_pointer;
use wmcp_types::large::{self, is_large, pieces, value_of};

use crate::lint::nearest;
use crate::search::{Allowance, Expression, Runaway};
use crate::shape::Kind;

const OPERATORS: [&str; 10] =
    ["$eq", "$pattern", "$contains", "$gt", "$gte", "$lt", "$lte", "$type", "$any", "$not"];
const TYPES: [(&str, Kind); 7] = [
    ("string", Kind::String),
    ("number", Kind::Number),
    ("integer", Kind::Integer),
    ("boolean", Kind::Boolean),
    ("array", Kind::Array),
    ("object", Kind::Object),
    ("null", Kind::Null),
];

/// What is wrong with a pattern. `pointer` is the place in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct BadPattern {
    pub pointer: String,
    pub problem: String,
}

/// A value, in which objects are subsets and `$` operators stand for conditions.
#[derive(Debug, Clone)]
pub struct Matcher {
    source: Value,
    pub(crate) form: Form,
}

#[derive(Debug, Clone)]
pub(crate) enum Form {
    Scalar,
    Items(Vec<Matcher>),
    Fields(Vec<(String, Matcher)>),
    Conditions(Vec<Condition>),
}

#[derive(Debug, Clone)]
pub(crate) enum Condition {
    Equals(Value),
    Pattern(Expression),
    /// A part of a text, or a pattern for some item of an array.
    Contains(Box<Matcher>),
    Not(Box<Matcher>),
    Above {
        limit: f64,
        inclusive: bool,
    },
    Below {
        limit: f64,
        inclusive: bool,
    },
    Type(Kind),
    Any,
}

/// The first place where a value differs from a pattern.
#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub pointer: String,
    pub expected: Value,
    /// `None` for a field that is missing.
    pub actual: Option<Value>,
}

/// Equality in which 1 and 1.0 are one number.
pub fn same_value(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => one == other,
    }
}

impl Matcher {
    pub fn new(pattern: &Value) -> Result<Self, BadPattern> {
        Self::at("", pattern)
    }

    pub fn any_object() -> Self {
        Self { source: wmcp_types::json::empty_object(), form: Form::Fields(Vec::new()) }
    }

    fn at(pointer: &str, pattern: &Value) -> Result<Self, BadPattern> {
        let inner = |key: &str, pattern| Self::at(&child_pointer(pointer, key), pattern);
        let form = match pattern {
            Value::Array(items) => Form::Items(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| inner(&index.to_string(), item))
                    .collect::<Result<_, _>>()?,
            ),
            Value::Object(fields) if !fields.is_empty() && fields.keys().all(|key| key.starts_with('$')) => {
                let read = |(operator, operand): (&String, &Value)| {
                    Condition::read(operator, operand)
                        .map_err(|problem| BadPattern { pointer: child_pointer(pointer, operator), problem })
                };
                Form::Conditions(fields.iter().map(read).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => Form::Fields(
                fields
                    .iter()
                    .map(|(key, field)| Ok((key.clone(), inner(key, field)?)))
                    .collect::<Result<_, _>>()?,
            ),
            _ => Form::Scalar,
        };
        Ok(Self { source: pattern.clone(), form })
    }

    /// The pattern as it was written.
    pub fn source(&self) -> &Value {
        &self.source
    }

    pub fn matches(&self, actual: &Value) -> bool {
        self.mismatch(actual).is_none()
    }

    /// A value on which a pattern has to be stopped differs as a whole.
    pub fn mismatch(&self, actual: &Value) -> Option<Mismatch> {
        self.try_mismatch(actual).unwrap_or_else(|_| Some(self.differs_from(Some(actual))))
    }

    /// The same for a verdict, which must not rest on a pattern that was stopped.
    pub fn try_mismatch(&self, actual: &Value) -> Result<Option<Mismatch>, Runaway> {
        self.compare(actual, &mut Allowance::default())
    }

    /// The same for JSON text. A large list or object is not parsed whole, so a mismatch shows its outline.
    pub fn try_mismatch_in(&self, actual: &str) -> Result<Option<Mismatch>, Runaway> {
        self.compare_text(actual, &mut Allowance::default())
    }

    fn compare_text(&self, actual: &str, allowance: &mut Allowance) -> Result<Option<Mismatch>, Runaway> {
        if !is_large(actual) || !actual.starts_with(['[', '{']) {
            return self.compare(&value_of(actual), allowance);
        }
        let holds = match &self.form {
            Form::Fields(patterns) if actual.starts_with('{') => {
                let part = |key: &str| large::at(actual, &child_pointer("", key));
                let parts = patterns.iter().map(|(key, pattern)| (key.clone(), pattern, part(key)));
                return first_mismatch(parts, |pattern, part| pattern.compare_text(part, allowance));
            }
            Form::Items(patterns) if actual.starts_with('[') && pieces(actual).count() == patterns.len() => {
                let parts = patterns.iter().zip(pieces(actual)).enumerate();
                let parts =
                    parts.map(|(index, (pattern, item))| (index.to_string(), pattern, Some(item.value)));
                return first_mismatch(parts, |pattern, part| pattern.compare_text(part, allowance));
            }
            Form::Conditions(all) => {
                !any(all, |condition| Ok(!condition.holds_in_large(actual, allowance)?))?
            }
            _ => false,
        };
        Ok((!holds).then(|| self.differs_from(Some(&large::outline(actual)))))
    }

    fn differs_from(&self, actual: Option<&Value>) -> Mismatch {
        Mismatch { pointer: String::new(), expected: self.source.clone(), actual: actual.cloned() }
    }

    fn compare(&self, actual: &Value, allowance: &mut Allowance) -> Result<Option<Mismatch>, Runaway> {
        let holds = match (&self.form, actual) {
            (Form::Items(patterns), Value::Array(items)) if patterns.len() == items.len() => {
                let parts = patterns.iter().enumerate();
                let parts = parts.map(|(index, pattern)| (index.to_string(), pattern, items.get(index)));
                return first_mismatch(parts, |pattern, part| pattern.compare(part, allowance));
            }
            (Form::Fields(patterns), Value::Object(fields)) => {
                let parts = patterns.iter().map(|(key, pattern)| (key.clone(), pattern, fields.get(key)));
                return first_mismatch(parts, |pattern, part| pattern.compare(part, allowance));
            }
            (Form::Scalar, _) => same_value(&self.source, actual),
            (Form::Conditions(all), _) => !any(all, |condition| Ok(!condition.holds(actual, allowance)?))?,
            _ => false,
        };
        Ok((!holds).then(|| self.differs_from(Some(actual))))
    }

    /// Whether it asks for nothing but a type.
    pub fn is_vague(&self) -> bool {
        match &self.form {
            Form::Conditions(all) => {
                all.iter().all(|condition| matches!(condition, Condition::Type(_) | Condition::Any))
            }
            Form::Fields(fields) => fields.is_empty(),
            Form::Scalar | Form::Items(_) => false,
        }
    }

    /// The values that it spells out. A field that it only describes is left out.
    pub fn literal(&self) -> Option<Value> {
        match &self.form {
            Form::Scalar => Some(self.source.clone()),
            Form::Items(items) => items.iter().map(Self::literal).collect(),
            Form::Fields(fields) => {
                Some(fields.iter().filter_map(|(key, field)| Some((key.clone(), field.literal()?))).collect())
            }
            Form::Conditions(_) => ["$eq", "$contains", "$gte", "$lte"]
                .iter()
                .find_map(|operator| self.source.get(operator))
                .cloned(),
        }
    }
}

/// Of the parts of a list or an object, each with its key and its pattern.
fn first_mismatch<'m, Part>(
    parts: impl Iterator<Item = (String, &'m Matcher, Option<Part>)>,
    mut compare: impl FnMut(&Matcher, Part) -> Result<Option<Mismatch>, Runaway>,
) -> Result<Option<Mismatch>, Runaway> {
    for (key, pattern, part) in parts {
        let found = match part {
            Some(part) => compare(pattern, part)?,
            None => Some(pattern.differs_from(None)),
        };
        if let Some(inner) = found {
            return Ok(Some(Mismatch { pointer: child_pointer("", &key) + &inner.pointer, ..inner }));
        }
    }
    Ok(None)
}

fn any<T>(
    all: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> Result<bool, Runaway>,
) -> Result<bool, Runaway> {
    all.into_iter().map(test).find(|passed| *passed != Ok(false)).unwrap_or(Ok(false))
}

impl Condition {
    fn read(operator: &str, operand: &Value) -> Result<Self, String> {
        let text = || operand.as_str().ok_or_else(|| format!("`{operator}` takes a string, not {operand}"));
        let limit = || operand.as_f64().ok_or_else(|| format!("`{operator}` takes a number, not {operand}"));
        let inner = || Matcher::new(operand).map(Box::new).map_err(|error| error.problem);
        Ok(match operator {
            "$eq" => Self::Equals(operand.clone()),
            "$pattern" => Self::pattern(text()?)?,
            "$contains" => Self::Contains(inner()?),
            "$not" => Self::Not(inner()?),
            "$gt" | "$gte" => Self::Above { limit: limit()?, inclusive: operator == "$gte" },
            "$lt" | "$lte" => Self::Below { limit: limit()?, inclusive: operator == "$lte" },
            // In YAML, an unquoted `null` is no string.
            "$type" => match TYPES.iter().find(|(name, _)| *name == wmcp_types::json::plain(operand)) {
                Some((_, kind)) => Self::Type(*kind),
                None => {
                    return Err(format!(
                        "`$type` is one of {}, not {operand}",
                        TYPES.map(|(name, _)| name).join(", ")
                    ));
                }
            },
            "$any" => Self::Any,
            unknown => {
                let hint = nearest(unknown, OPERATORS).map_or_else(
                    || format!("The operators are {}", OPERATORS.join(", ")),
                    |near| format!("Did you mean `{near}`?"),
                );
                return Err(format!("there is no operator `{unknown}`. {hint}"));
            }
        })
    }

    /// A JavaScript regular expression, which may start with flags such as `(?i)`.
    fn pattern(text: &str) -> Result<Self, String> {
        let (flags, pattern) = match crate::regex!(r"^\(\?([A-Za-z]+)\)").captures(text) {
            Some(found) => (found[1].to_owned(), &text[found[0].len()..]),
            None => (String::new(), text),
        };
        if let Some(flag) = flags.chars().find(|flag| !"dgimsuvy".contains(*flag)) {
            return Err(format!("`{flag}` is no flag of a regular expression"));
        }
        let expression = Expression::new(pattern, &flags);
        expression
            .map(Self::Pattern)
            .map_err(|error| format!("`{text}` is not a regular expression ({error})"))
    }

    /// `actual` is the text of a large list or object.
    fn holds_in_large(&self, actual: &str, allowance: &mut Allowance) -> Result<bool, Runaway> {
        match self {
            Self::Contains(part) if actual.starts_with('[') => {
                any(pieces(actual), |item| Ok(part.compare_text(item.value, allowance)?.is_none()))
            }
            Self::Not(pattern) => Ok(pattern.compare_text(actual, allowance)?.is_some()),
            Self::Equals(_) => self.holds(&value_of(actual), allowance),
            _ => self.holds(&large::outline(actual), allowance),
        }
    }

    fn holds(&self, actual: &Value, allowance: &mut Allowance) -> Result<bool, Runaway> {
        let (text, number) = (actual.as_str(), actual.as_f64());
        Ok(match self {
            Self::Equals(expected) => same_value(expected, actual),
            Self::Pattern(expression) => text.map_or(Ok(false), |text| expression.finds(text, allowance))?,
            Self::Contains(part) => match actual {
                Value::Array(items) => any(items, |item| Ok(part.compare(item, allowance)?.is_none()))?,
                _ if !matches!(part.form, Form::Scalar) => false,
                _ => text.is_some_and(|text| text.contains(&wmcp_types::json::plain(&part.source))),
            },
            Self::Not(pattern) => pattern.compare(actual, allowance)?.is_some(),
            Self::Above { limit, inclusive } => {
                number.is_some_and(|n| n > *limit || (*inclusive && n == *limit))
            }
            Self::Below { limit, inclusive } => {
                number.is_some_and(|n| n < *limit || (*inclusive && n == *limit))
            }
            Self::Type(Kind::Integer) => number.is_some_and(|number| number.fract() == 0.0),
            Self::Type(kind) => kind.holds(actual),
            Self::Any => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_pattern_takes_one_value_and_refuses_another() {
        for (pattern, taken, refused) in [
            (json!(2), json!(2.0), json!("2")),
            (json!({"a": null}), json!({"a": null, "b": 1}), json!({"b": 1})),
            (json!([1, {"a": 1}]), json!([1, {"a": 1, "b": 2}]), json!([1, {"a": 1}, 3])),
            (json!({"$eq": {"a": 1}}), json!({"a": 1}), json!({"a": 1, "b": 2})),
            (json!({"$pattern": "(?i)^bob(?!by)"}), json!("BOB x"), json!("Bobby")),
            (json!({"$pattern": "(?y)b"}), json!("ba"), json!("ab")),
            (json!({"$pattern": "^.{3}$"}), json!("a😀b"), json!("a😀")),
            (
                json!({"$pattern": crate::escape_pattern("a.b/[c]-😀")}),
                json!("a.b/[c]-😀"),
                json!("axb/c-😀"),
            ),
            (json!({"$pattern": r"^[\p{L}😀-😎]+$"}), json!("é"), json!("7")),
            (json!({"$pattern": r".*a\-b"}), json!("a-b"), json!("a".repeat(100_000))),
            (json!({"$contains": "ea"}), json!("tea"), json!(["tea"])),
            (json!({"$contains": {"a": 1}}), json!([2, {"a": 1, "b": 2}]), json!([{"a": 2}])),
            (json!({"$not": {"a": 1}}), json!({"a": 2}), json!({"a": 1, "b": 2})),
            (json!({"$gt": 1, "$lte": 2}), json!(2), json!(1)),
            (json!({"$gte": 1, "$lt": 2}), json!(1), json!("1")),
            (json!({"$type": "object"}), json!({}), json!([])),
            (json!({"$type": "integer"}), json!(3), json!(3.5)),
            (json!({"a": {"$any": true}}), json!({"a": null}), json!({})),
            (json!({"$ref": 1, "a": 2}), json!({"$ref": 1, "a": 2}), json!({"a": 2})),
        ] {
            let matcher = Matcher::new(&pattern).unwrap();
            assert!(matcher.matches(&taken) && !matcher.matches(&refused), "{pattern}");
        }
    }

    #[test]
    fn a_large_text_is_matched_as_its_value_is() {
        let value =
            json!({"rows": Vec::from_iter((0..3000).map(|id| json!({"id": id, "text": "x".repeat(90)})))});
        let text = value.to_string();
        for pattern in [
            json!({"rows": {"$contains": {"id": 2999}, "$type": "array"}}),
            json!({"rows": {"$not": {"$contains": {"id": 2999}}}}),
            json!({"rows": {"$contains": {"id": 3000}}}),
            json!({"rows": [{"id": 0}]}),
            json!({"total": 1}),
        ] {
            let matcher = Matcher::new(&pattern).unwrap();
            let [of_text, of_value] = [matcher.try_mismatch_in(&text), matcher.try_mismatch(&value)]
                .map(|found| found.unwrap().map(|mismatch| mismatch.pointer));
            assert_eq!(of_text, of_value, "{pattern}");
        }
    }

    #[test]
    fn a_pattern_that_runs_away_is_no_match_and_no_mismatch() {
        let negated = Matcher::new(&json!({"$not": {"$pattern": "^(a+)+$"}})).unwrap();

        assert!(negated.try_mismatch(&json!("a".repeat(60) + "!")).is_err());
        assert_eq!(negated.try_mismatch(&json!("aa!")), Ok(None));
    }

    #[test]
    fn a_mismatch_and_a_mistake_name_their_place() {
        let mismatch =
            Matcher::new(&json!({"a": [{"b": 1}]})).unwrap().mismatch(&json!({"a": [{}]})).unwrap();
        assert_eq!((mismatch.pointer.as_str(), mismatch.actual), ("/a/0/b", None));
        for (pattern, problem) in [
            (json!({"$contain": "x"}), "Did you mean `$contains`?"),
            (json!({"$gt": "1"}), "takes a number"),
            (json!({"$pattern": "(?x)a"}), "`x` is no flag"),
            (json!({"$pattern": "("}), "not a regular expression"),
            (json!({"$type": "text"}), "is one of"),
        ] {
            let error = Matcher::new(&json!({"a": pattern})).unwrap_err();
            assert!(error.pointer.starts_with("/a/$") && error.problem.contains(problem), "{error:?}");
        }
    }
}
