//! One way for a value to satisfy a schema: references followed, `allOf` merged, and a branch chosen.

use serde_json::Value;

use crate::walk::Node;
use crate::{Schema, pattern};

const MAX_SHAPES: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    Null,
}

impl Kind {
    /// In order of preference for a valid value.
    const ALL: [Self; 7] =
        [Self::Object, Self::Array, Self::String, Self::Number, Self::Integer, Self::Boolean, Self::Null];

    fn is_named(self, name: &str) -> bool {
        match self {
            Self::Object => name == "object",
            Self::Array => name == "array",
            Self::String => name == "string",
            Self::Integer => name == "integer" || name == "number",
            Self::Number => name == "number",
            Self::Boolean => name == "boolean",
            Self::Null => name == "null",
        }
    }

    /// The keywords that constrain only this kind of value.
    pub fn keywords(self) -> &'static [&'static str] {
        match self {
            Self::Object => &[
                "properties",
                "required",
                "additionalProperties",
                "patternProperties",
                "minProperties",
                "maxProperties",
                "propertyNames",
                "dependentRequired",
                "unevaluatedProperties",
            ],
            Self::Array => &[
                "items",
                "prefixItems",
                "minItems",
                "maxItems",
                "uniqueItems",
                "contains",
                "minContains",
                "maxContains",
                "additionalItems",
                "unevaluatedItems",
            ],
            Self::String => &["minLength", "maxLength", "pattern", "format"],
            Self::Integer | Self::Number => {
                &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
            }
            Self::Boolean | Self::Null => &[],
        }
    }

    /// Whether `keyword` has any say over values of this kind.
    pub fn heeds(self, keyword: &str) -> bool {
        self.keywords().contains(&keyword) || !Self::ALL.iter().any(|kind| kind.keywords().contains(&keyword))
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::Array,
            Value::String(_) => Self::String,
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            Value::Null => Self::Null,
        }
    }

    pub fn holds(self, value: &Value) -> bool {
        self == Self::of(value) || (self == Self::Integer && value.is_number())
    }
}

/// Subschemas that must all hold.
#[derive(Debug, Clone, Default)]
pub(crate) struct Shape<'s> {
    pub parts: Vec<Node<'s>>,
}

/// Every shape that satisfies all of `nodes`, up to a limit.
pub(crate) fn shapes<'s>(schema: &'s Schema, nodes: &[Node<'s>]) -> Vec<Shape<'s>> {
    nodes.iter().fold(vec![Shape::default()], |shapes, node| combine(&shapes, &expand(schema, node)))
}

fn combine<'s>(left: &[Shape<'s>], right: &[Shape<'s>]) -> Vec<Shape<'s>> {
    // Along diagonals, so that the limit drops combinations before it drops a branch.
    let pairs = (0..left.len().min(right.len())).flat_map(|shift| {
        (0..left.len().max(right.len())).map(move |index| match left.len() < right.len() {
            true => (&left[(index + shift) % left.len()], &right[index]),
            false => (&left[index], &right[(index + shift) % right.len()]),
        })
    });
    pairs.take(MAX_SHAPES).map(|(a, b)| Shape { parts: [a.parts.as_slice(), &b.parts].concat() }).collect()
}

fn expand<'s>(schema: &'s Schema, node: &Node<'s>) -> Vec<Shape<'s>> {
    let mut all = node.list("allOf");
    all.extend(node.referent(schema.root().value));
    let mut found = combine(&[Shape { parts: vec![node.clone()] }], &shapes(schema, &all));
    for keyword in ["anyOf", "oneOf"] {
        let mut branches = node.list(keyword);
        branches.retain(|branch| !allows_nothing(branch.value));
        if !branches.is_empty() && labelled_options(&node.value[keyword]).is_none() {
            found = combine(
                &found,
                &branches.iter().flat_map(|branch| expand(schema, branch)).collect::<Vec<_>>(),
            );
        }
    }
    if let Some(condition) = node.child("if") {
        let then: Vec<_> = [Some(condition), node.child("then")].into_iter().flatten().collect();
        found =
            combine(&found, &[shapes(schema, &then), shapes(schema, node.child("else").as_slice())].concat());
    }
    found
}

/// Zod writes an optional field as a union with `{"not": {}}`.
fn allows_nothing(schema: &Value) -> bool {
    let allows_all = |inner: &Value| *inner == true || inner.as_object().is_some_and(|keys| keys.is_empty());
    *schema == false || allows_all(&schema["not"])
}

/// The values of a union whose every branch is a `const`: an enum with titles.
pub(crate) fn labelled_options(union: &Value) -> Option<Vec<&Value>> {
    union
        .as_array()
        .filter(|branches| !branches.is_empty())?
        .iter()
        .map(|branch| branch.get("const"))
        .collect()
}

impl<'s> Shape<'s> {
    /// The keyword's value in each part that has it.
    pub fn all(&self, keyword: &'s str) -> impl Iterator<Item = &'s Value> {
        self.parts.iter().filter_map(move |part| part.value.get(keyword))
    }

    pub fn text(&self, keyword: &'s str) -> Option<&'s str> {
        self.all(keyword).find_map(Value::as_str)
    }

    /// The tightest of a lower limit such as `minLength`.
    pub fn at_least(&self, keyword: &'s str) -> Option<f64> {
        self.all(keyword).filter_map(Value::as_f64).reduce(f64::max)
    }

    /// The tightest of an upper limit such as `maxLength`.
    pub fn at_most(&self, keyword: &'s str) -> Option<f64> {
        self.all(keyword).filter_map(Value::as_f64).reduce(f64::min)
    }

    pub fn accepts(&self, schema: &Schema, value: &Value) -> bool {
        self.parts.iter().all(|part| schema.node_accepts(part, value))
    }

    /// The kinds that `type` allows. Without it, those that other keywords suggest, or a string.
    pub fn kinds(&self) -> Vec<Kind> {
        let allows = |kind: Kind, declared: &Value| match declared {
            Value::Array(names) => names.iter().filter_map(Value::as_str).any(|name| kind.is_named(name)),
            name => name.as_str().is_some_and(|name| kind.is_named(name)),
        };
        let typed = self.all("type").next().is_some();
        let fits = |kind: &Kind| match typed {
            true => self.all("type").all(|declared| allows(*kind, declared)),
            false => kind.keywords().iter().any(|keyword| self.all(keyword).next().is_some()),
        };
        let mut kinds: Vec<Kind> = Kind::ALL.into_iter().filter(fits).collect();
        if kinds.contains(&Kind::Number) {
            kinds.retain(|kind| *kind != Kind::Integer);
        }
        if kinds.is_empty() && !typed {
            return self
                .options()
                .and_then(|options| options.first().copied())
                .map_or(vec![Kind::String], |first| vec![Kind::of(first)]);
        }
        kinds
    }

    /// The values that `const` or `enum` limits it to.
    pub fn options(&self) -> Option<Vec<&'s Value>> {
        let listed = || self.all("enum").find_map(Value::as_array).map(|options| options.iter().collect());
        let labelled = || self.all("anyOf").chain(self.all("oneOf")).find_map(labelled_options);
        self.all("const").next().map(|only| vec![only]).or_else(listed).or_else(labelled)
    }

    pub fn required(&self) -> Vec<&'s str> {
        distinct(self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str))
    }

    /// The names of declared properties, then of required ones that are not declared.
    pub fn property_names(&self) -> Vec<&'s str> {
        let declared =
            self.all("properties").filter_map(Value::as_object).flat_map(|properties| properties.keys());
        distinct(declared.map(String::as_str).chain(self.required()))
    }

    /// The subschemas that apply to a property.
    pub fn property(&self, name: &str) -> Vec<Node<'s>> {
        let in_part = |part: &Node<'s>| {
            let patterned = part
                .entries("patternProperties")
                .into_iter()
                .filter(|(pattern, _)| pattern::matches(pattern, name));
            let mut nodes: Vec<_> =
                part.child("properties").and_then(|properties| properties.child(name)).into_iter().collect();
            nodes.extend(patterned.map(|(_, node)| node));
            if nodes.is_empty() { part.child("additionalProperties").into_iter().collect() } else { nodes }
        };
        self.parts.iter().flat_map(in_part).collect()
    }

    /// How many leading items have a subschema of their own.
    pub fn tuple_length(&self) -> usize {
        self.all("prefixItems")
            .chain(self.all("items"))
            .filter_map(Value::as_array)
            .map(Vec::len)
            .max()
            .unwrap_or(0)
    }

    /// The subschemas that apply to an item.
    pub fn item(&self, index: usize) -> Vec<Node<'s>> {
        let in_part = |part: &Node<'s>| {
            let (leading, rest) = if part.value["items"].is_array() {
                ("items", "additionalItems")
            } else {
                ("prefixItems", "items")
            };
            part.list(leading).into_iter().nth(index).or_else(|| part.child(rest))
        };
        self.parts.iter().filter_map(in_part).collect()
    }
}

/// The first of each run of equal items, in order.
pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}
