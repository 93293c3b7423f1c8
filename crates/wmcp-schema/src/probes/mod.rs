//! Plans probes: valid inputs with one constraint broken.

mod breaks;
mod confirm;

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use wmcp_types::json::split_pointer;

use self::breaks::{Break, Site};
use crate::inputs::{Field, MAX_REENTRY};
use crate::shape::{Kind, Shape, shapes};
use crate::walk::Node;
use crate::{Fill, InputMaker, Picks};

const MAX_PROBES: usize = 1000;
const MAX_VISITS: usize = 2000;
const NO_VALID_INPUT: &str =
    "no valid input with this field was found, so there is nothing to break; give an example in wmcp.toml";

/// One way to break one constraint, or the reason why there is none.
#[derive(Debug, Clone, PartialEq)]
pub struct PlannedProbe {
    pub path: String,
    pub keyword: String,
    /// The keyword's value in the schema.
    pub constraint: Value,
    pub mutation: Result<Mutation, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mutation {
    /// A valid input. It differs from the tool's main control where that lacks the field or takes another branch.
    pub control: Value,
    /// `control` with one change, which the validator rejects for this constraint alone.
    pub input: Value,
    /// Only the value's type differs from a valid one, like `"3"` for 3.
    pub coercion: bool,
}

/// The probes for every constraint of a schema, starting from `control` if there is one.
pub fn plan_probes(maker: &InputMaker<'_>, control: Option<&Value>) -> Vec<PlannedProbe> {
    let mut planner = Planner {
        maker: *maker,
        constraints: IndexMap::new(),
        inputs: HashSet::new(),
        visits: 0,
        cut_at: None,
    };
    planner.visit(
        &[maker.schema.root()],
        &Field::default(),
        control.filter(|control| maker.schema.accepts(control)),
    );
    let mut planned: Vec<PlannedProbe> = planner.constraints.into_values().flatten().collect();
    planned.extend(maker.schema.defects().iter().map(|defect| PlannedProbe {
        path: defect.path.clone(),
        keyword: defect.keyword.clone(),
        constraint: defect.value.clone(),
        mutation: Err(format!("the validator cannot use this keyword: {}", defect.problem)),
    }));
    planned.extend(planner.cut_at.map(|path| PlannedProbe {
        path,
        keyword: "properties".into(),
        constraint: Value::Null,
        mutation: Err(format!(
            "a tool gets at most {MAX_PROBES} probes, so this field and later ones have none; split the tool"
        )),
    }));
    planned
}

struct Planner<'a> {
    maker: InputMaker<'a>,
    /// By path, keyword and the keyword's value.
    constraints: IndexMap<(String, String, String), Vec<PlannedProbe>>,
    /// Every input planned so far, since branches share constraints.
    inputs: HashSet<String>,
    visits: usize,
    cut_at: Option<String>,
}

impl<'a> Planner<'a> {
    /// `control` is valid and has the field's parent, if such an input is known.
    fn visit(&mut self, nodes: &[Node<'a>], field: &Field, control: Option<&Value>) {
        self.visits += 1;
        if self.visits > MAX_VISITS || self.inputs.len() >= MAX_PROBES {
            self.cut_at.get_or_insert_with(|| field.path.clone());
            return;
        }
        let all = shapes(self.maker.schema, nodes);
        for shape in all.iter().filter(|shape| field.visits(shape) < MAX_REENTRY) {
            let mut kinds = if field.path.is_empty() { vec![Kind::Object] } else { shape.kinds() };
            if kinds.len() > 1 || all.len() > 1 {
                kinds.retain(|kind| *kind != Kind::Null);
            }
            for kind in kinds {
                let controls = control
                    .map(|control| self.controls_with(shape, kind, field, control))
                    .unwrap_or_default();
                for planned in breaks::of(&Site {
                    maker: self.maker,
                    shape,
                    kind,
                    field,
                    value: controls.first().and_then(|control| control.pointer(&field.path)),
                }) {
                    self.plan(planned, &field.path, &controls);
                }
                self.visit_children(shape, kind, field, controls.first());
            }
        }
    }

    fn visit_children(&mut self, shape: &Shape<'a>, kind: Kind, field: &Field, control: Option<&Value>) {
        if shape.options().is_some() {
            return;
        }
        if kind == Kind::Object {
            let declared = shape.property_names();
            let mut names: Vec<String> = declared.iter().map(|name| (*name).to_owned()).collect();
            if shape.all("additionalProperties").chain(shape.all("patternProperties")).any(Value::is_object) {
                names.extend(
                    self.maker
                        .free_names(shape, 1)
                        .into_iter()
                        .filter(|name| !declared.contains(&name.as_str())),
                );
            }
            for name in names {
                let nodes = shape.property(&name);
                if !nodes.iter().any(|node| *node.value == false) {
                    self.visit(&nodes, &field.property(shape, &name), control);
                }
            }
        } else if kind == Kind::Array {
            let mut control = control.cloned();
            for index in 0..=shape.tuple_length() {
                let nodes = shape.item(index);
                if !nodes.iter().any(|node| *node.value == false)
                    && shape.at_most("maxItems").is_none_or(|most| (index as f64) < most)
                {
                    control = control.filter(|control| {
                        control
                            .pointer(&field.path)
                            .and_then(Value::as_array)
                            .is_some_and(|items| items.len() >= index)
                    });
                    self.visit(&nodes, &field.item(shape, index), control.as_ref());
                }
            }
        }
    }

    /// Valid inputs whose value at `field` has this shape and kind, the nearest to `control` first.
    fn controls_with(&self, shape: &Shape<'a>, kind: Kind, field: &Field, control: &Value) -> Vec<Value> {
        let schema = self.maker.schema;
        let held = control
            .pointer(&field.path)
            .filter(|value| kind.holds(value) && shape.accepts(schema, value))
            .cloned();
        let made = |fill| self.maker.value(std::slice::from_ref(shape), field, fill, &[], Some(kind));
        let mut values = vec![held.or_else(|| made(Fill::All))];
        if kind == Kind::Object {
            values.push(made(Fill::Required));
        }
        let with_values = |base: &Value| -> Vec<Value> {
            let inputs =
                values.iter().flatten().filter_map(|value| spliced(base, &field.path, value.clone()));
            inputs.filter(|input| schema.accepts(input)).collect()
        };
        // A tool that left the field out of its control may take it only without some other.
        let is_left_out = field.path.rfind('/') == Some(0) && control.pointer(&field.path).is_none();
        let mut controls = if is_left_out { with_values(&self.required_part(control)) } else { Vec::new() };
        if controls.is_empty() {
            controls = with_values(control);
        }
        if controls.is_empty() {
            // The field may exclude one that the control has, or need one that it lacks.
            let others = [Fill::Required, Fill::All]
                .into_iter()
                .filter_map(|fill| self.maker.make(fill, &Picks::new()));
            controls.extend(
                others
                    .filter_map(|other| spliced(&other.input, &field.path, values[0].clone()?))
                    .filter(|control| schema.accepts(control)),
            );
        }
        controls
    }

    fn required_part(&self, control: &Value) -> Value {
        let roots = shapes(self.maker.schema, &[self.maker.schema.root()]);
        let required = roots.iter().flat_map(Shape::required);
        Value::Object(required.filter_map(|name| Some((name.into(), control.get(name)?.clone()))).collect())
    }

    fn plan(&mut self, planned: Break, at: &str, controls: &[Value]) {
        let Break { path, keyword, constraint, attempts, obstacle } = planned;
        let probe = |mutation| PlannedProbe {
            path: path.clone(),
            keyword: keyword.into(),
            constraint: constraint.clone(),
            mutation,
        };
        let confirmed = attempts.iter().filter_map(|attempt| {
            let pairs =
                controls.iter().flat_map(|control| attempt.edits.iter().map(move |edit| (control, edit)));
            let mut mutations = pairs.filter_map(|(control, edit)| {
                Some((control, spliced(control, at, edit.apply(control.pointer(at)?)?)?))
            });
            let (control, input) =
                mutations.find(|(_, input)| confirm::breaks_only(self.maker.schema, input, at, keyword))?;
            Some(Mutation { control: control.clone(), input, coercion: attempt.coercion })
        });
        let confirmed: Vec<Mutation> = confirmed.collect();
        let probes =
            self.constraints.entry((path.clone(), keyword.into(), constraint.to_string())).or_insert_with(
                || vec![probe(Err(if controls.is_empty() { NO_VALID_INPUT.into() } else { obstacle }))],
            );
        // Another branch may have broken this constraint already.
        if !confirmed.is_empty() && probes.iter().all(|probe| probe.mutation.is_err()) {
            let fresh =
                confirmed.into_iter().filter(|mutation| self.inputs.insert(mutation.input.to_string()));
            *probes = fresh.map(|mutation| probe(Ok(mutation))).collect();
        }
    }
}

/// `input` with `value` at `path`, whose parent must exist.
fn spliced(input: &Value, path: &str, value: Value) -> Option<Value> {
    let Some((parent, key)) = split_pointer(path) else { return Some(value) };
    let mut input = input.clone();
    match input.pointer_mut(parent)? {
        Value::Object(fields) => drop(fields.insert(key, value)),
        Value::Array(items) => match key.parse::<usize>().ok()? {
            index if index == items.len() => items.push(value),
            index => *items.get_mut(index)? = value,
        },
        _ => return None,
    }
    Some(input)
}
