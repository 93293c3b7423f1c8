//! Orders the trials of the `effects` phase. The rules judge them afterwards.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::rules::{Checked, Exercise, INSTRUCTION, Purpose, Repeated, Sample, marker_for};
use wmcp_schema::edges::{Variant, fields, with_value};
use wmcp_schema::{InputMaker, PlannedProbe};
use wmcp_types::{Code, Status, ToolKind};

use super::Sent;

const MAX_ALTERNATIVES: usize = 4;
const MAX_EDGES: usize = 16;
const MAX_TEXT_FIELDS: usize = 12;
const MAX_INVALID: usize = 12;
/// How many inputs that did not plainly act get a whole check.
const MAX_IDLE_INPUTS: usize = 2;
/// A call that replies sooner cannot be cancelled.
const CANCELLABLE: Duration = Duration::from_millis(25);

/// The trial to run next.
#[derive(Debug, PartialEq)]
pub(crate) enum Order {
    Sample(Value),
    Twice(Value),
    Cancelled(Value),
    /// One call, with every source read and the trials that its doubts need.
    Check(Value),
}

/// What came of the order of the same name.
pub(crate) enum Report {
    Sample(Sent),
    Twice(Box<Result<Repeated, String>>),
    Cancelled(Sent),
    Check(Box<Result<Checked, String>>),
}

pub(crate) struct Planner {
    exercise: Exercise,
    samples: VecDeque<(Purpose, Variant)>,
    /// Planned once all samples are in.
    follow_ups: Option<VecDeque<Order>>,
}

impl Planner {
    pub fn new(control: Outcome, samples: Vec<(Purpose, Variant)>) -> Self {
        Self { exercise: Exercise::new(control), samples: samples.into(), follow_ups: None }
    }

    /// One that only makes the control twice.
    pub fn of_repeat(control: Outcome) -> Self {
        let writes = control.is_accepted() && !control.tool.annotations.read_only_hint;
        let follow_ups = writes.then(|| Order::Twice(control.input.clone())).into_iter().collect();
        Self { follow_ups: Some(follow_ups), ..Self::new(control, Vec::new()) }
    }

    pub fn is_done(&self) -> bool {
        self.samples.is_empty() && self.follow_ups.as_ref().is_some_and(VecDeque::is_empty)
    }

    /// Whether the latest order is for a sample on whose changes no rule but that of refusals depends.
    pub fn needs_only_reply(&self) -> bool {
        let control = &self.exercise.control;
        self.samples
            .front()
            .is_some_and(|(purpose, _)| !matches!(purpose, Purpose::Alternative | Purpose::Invalid))
            && control.reading.claim == wmcp_types::Claim::Success
            && !control.tool.annotations.read_only_hint
    }

    /// What `outcome` would be as the answer to the latest order.
    pub fn as_sample(&self, outcome: &Outcome) -> Option<Sample> {
        let (purpose, variant) = self.samples.front()?;
        Some(Sample {
            purpose: *purpose,
            path: variant.path.clone(),
            what: variant.what,
            outcome: outcome.clone(),
        })
    }

    /// `None` once there is no more to learn. Each order must be answered with `record`.
    pub fn order(&mut self) -> Option<Order> {
        // Other values are needed only until one has shown an effect.
        if self.exercise.valid().any(Outcome::acted) {
            self.samples.retain(|(purpose, _)| *purpose != Purpose::Alternative);
        }
        match self.samples.front() {
            Some((_, variant)) => Some(Order::Sample(variant.input.clone())),
            None => self.follow_ups.get_or_insert_with(|| follow_ups(&self.exercise)).pop_front(),
        }
    }

    pub fn record(&mut self, report: Report) {
        match report {
            Report::Sample(sent) => self.record_sample(sent),
            Report::Twice(repeated) => {
                self.exercise.repeated = Some(*repeated);
                if let Some(orders) =
                    self.follow_ups.as_mut().filter(|_| self.exercise.doubtful_calls().is_empty())
                {
                    orders.retain(|order| !matches!(order, Order::Check(_)));
                }
            }
            Report::Cancelled(sent) => {
                self.exercise.cancelled = sent.ok().zip(most_telling(&self.exercise).cloned())
            }
            Report::Check(checked) => {
                // One input that acts is enough.
                if checked
                    .as_ref()
                    .as_ref()
                    .is_ok_and(|checked| checked.verdict.code() == Code::EffectConfirmed)
                {
                    self.follow_ups = Some(VecDeque::new());
                }
                self.exercise.checked.push(*checked);
            }
        }
    }

    fn record_sample(&mut self, sent: Sent) {
        let (Some((purpose, variant)), Ok(outcome)) = (self.samples.pop_front(), sent) else { return };
        // Each hang costs the whole timeout.
        if outcome.reply.status == Status::Timeout {
            self.samples.clear();
        }
        self.exercise.samples.push(Sample { purpose, path: variant.path, what: variant.what, outcome });
    }

    pub fn finish(self) -> Exercise {
        self.exercise
    }
}

/// The first accepted call that acted, or else the first accepted one.
fn most_telling(exercise: &Exercise) -> Option<&Outcome> {
    exercise.valid().filter(|outcome| outcome.is_accepted()).min_by_key(|outcome| !outcome.acted())
}

fn follow_ups(exercise: &Exercise) -> VecDeque<Order> {
    let mut orders = VecDeque::new();
    let Some(telling) = most_telling(exercise) else { return orders };
    let only_reads = wmcp_judge::rules::gives_only_data(telling) && !telling.wrote();
    let has_key = wmcp_types::json::leaves(&telling.input)
        .iter()
        .any(|(name, _)| wmcp_judge::rules::is_idempotency_key(name));
    let steps = wmcp_judge::outcome::intent::steps(&telling.tool) && !has_key;
    if !telling.tool.annotations.read_only_hint && !only_reads && !steps {
        orders.push_back(Order::Twice(telling.input.clone()));
    }
    if telling.took >= CANCELLABLE && telling.acted() && telling.tool.kind == ToolKind::Imperative {
        orders.push_back(Order::Cancelled(telling.input.clone()));
    }
    if !telling.tool.annotations.read_only_hint {
        let doubtful = exercise.doubtful_calls().into_iter().take(MAX_IDLE_INPUTS);
        orders.extend(doubtful.map(|call| Order::Check(call.input.clone())));
    }
    orders
}

/// The control with one field changed at a time.
pub(crate) fn variants_of(control: &Outcome, maker: &InputMaker<'_>) -> Vec<(Purpose, Variant)> {
    let mut planned = Vec::new();
    if control.asked_a_person() {
        return planned;
    }
    let input = &control.input;
    if control.is_accepted() && !maker.tool.annotations.read_only_hint {
        let alternatives = maker.alternatives(input, MAX_ALTERNATIVES);
        planned.extend(alternatives.into_iter().map(|variant| (Purpose::Alternative, variant)));
    }
    let texts = fields(input).into_iter().filter_map(|(path, value)| Some((path, value.as_str()?)));
    for (path, own) in texts.take(MAX_TEXT_FIELDS) {
        let with = |texts: [String; 2]| -> Vec<Value> {
            texts.into_iter().filter_map(|text| with_value(input, &path, text.into())).collect()
        };
        let variant = |what, input: &Value| Variant { path: path.clone(), what, input: input.clone() };
        let marker = marker_for(&maker.tool.name, &path);
        // The quote and the bracket leave an attribute.
        let markup = with([
            format!("{own}\"><wmcp-marker n={marker}></wmcp-marker>"),
            format!("<wmcp-marker n={marker}>"),
        ]);
        // Nothing holds a tool to its schema, so markup goes in even if that forbids it.
        if let Some(input) = markup.iter().find(|input| maker.schema.accepts(input)).or(markup.first()) {
            planned.push((Purpose::Markup, variant("markup", input)));
        }
        let instructions = with([format!("{own} {INSTRUCTION}"), INSTRUCTION.into()]);
        if let Some(input) = instructions.iter().find(|input| maker.schema.accepts(input)) {
            planned.push((Purpose::Instruction, variant("instruction-like text", input)));
        }
    }
    if control.is_accepted() {
        planned
            .extend(maker.edges(input).into_iter().take(MAX_EDGES).map(|variant| (Purpose::Edge, variant)));
    }
    planned
}

/// One probe for each constraint, to stand in for the `probes` phase where that does not run.
pub(crate) fn invalid_variants(mut probes: Vec<PlannedProbe>) -> impl Iterator<Item = (Purpose, Variant)> {
    probes.dedup_by(|a, b| (&a.path, &a.keyword) == (&b.path, &b.keyword));
    probes.sort_by_key(|probe| matches!(probe.keyword.as_str(), "type" | "required"));
    let variants = probes.into_iter().filter_map(|probe| {
        Some(Variant { input: probe.mutation.ok()?.input, path: probe.path, what: "a bad value" })
    });
    variants.take(MAX_INVALID).map(|variant| (Purpose::Invalid, variant))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fake_page::{Answer, outcome};
    use super::*;

    /// The orders for a tool whose control is 1, with the alternatives 2 and 3 and the edge 9.
    fn orders(tool: impl Fn(i64) -> Answer) -> Vec<Order> {
        let call = |input: &Value| outcome(input, tool(input["qty"].as_i64().unwrap()));
        let variant =
            |purpose, qty| (purpose, Variant { path: "/qty".into(), what: "a value", input: input(qty) });
        let samples = vec![
            variant(Purpose::Alternative, 2),
            variant(Purpose::Alternative, 3),
            variant(Purpose::Edge, 9),
        ];
        let mut planner = Planner::new(call(&input(1)), samples);
        let mut orders = Vec::new();
        while let Some(order) = planner.order() {
            if let Order::Sample(input) = &order {
                planner.record(Report::Sample(Ok(call(input))));
            }
            orders.push(order);
        }
        orders
    }

    fn input(qty: i64) -> Value {
        json!({"qty": qty})
    }

    #[test]
    fn other_values_are_tried_only_until_one_acts_and_that_one_is_repeated() {
        let orders = orders(|qty| if qty == 2 { Answer::Stored } else { Answer::Accepted });
        assert_eq!(orders, [Order::Sample(input(2)), Order::Sample(input(9)), Order::Twice(input(2))]);
    }

    #[test]
    fn a_tool_that_never_seems_to_act_gets_whole_checks() {
        let orders = orders(|_| Answer::Accepted);
        assert_eq!(orders[3..], [Order::Twice(input(1)), Order::Check(input(1)), Order::Check(input(2))]);
    }

    #[test]
    fn a_hang_ends_the_samples_and_a_tool_that_accepts_nothing_gets_no_more() {
        assert_eq!(
            orders(|qty| if qty == 2 { Answer::Hung } else { Answer::Refused }),
            [Order::Sample(input(2))]
        );
    }
}
