//! Whether the calls that a model made are those that a case expects, and if not, why. Pure.

use std::collections::HashSet;

use serde_json::{Value, json};
use wmcp_schema::Matcher;
use wmcp_types::text::clip;
use wmcp_types::{FailureKind, TestOutcome};
use wmcp_verify::scenario::Stop;

use crate::suite::{ExpectedCall, Node};

/// How one call that was made compares with one that is expected.
#[derive(Debug, Clone)]
pub(crate) enum Fit {
    OtherTool,
    Fails(FailureKind, Stop),
    Fits,
}

impl Fit {
    pub fn of(held: Result<(), Stop>, kind: FailureKind) -> Self {
        held.map_or_else(|stop| Self::Fails(kind, stop), |()| Self::Fits)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Made {
    tool: String,
    arguments: Value,
    /// One for each expected call, in the order of the file.
    pub fits: Vec<Fit>,
}

impl Made {
    /// Compared by name and arguments alone.
    pub fn new(tool: &str, arguments: &Value, expected: &[&ExpectedCall]) -> Self {
        let fit = |expected: &&ExpectedCall| match expected.step.tool == tool {
            true => Fit::of(hold_arguments(&expected.arguments, arguments), FailureKind::WrongArgument),
            false => Fit::OtherTool,
        };
        Self { tool: tool.into(), arguments: arguments.clone(), fits: expected.iter().map(fit).collect() }
    }

    /// A call that never reached a tool.
    pub fn missed(tool: &str, arguments: &Value, expected: &[&ExpectedCall], cause: &str) -> Self {
        let mut made = Self::new(tool, arguments, expected);
        made.fits
            .iter_mut()
            .filter(|fit| matches!(fit, Fit::Fits))
            .for_each(|fit| *fit = Fit::Fails(FailureKind::WrongTool, Stop::failed(cause)));
        made
    }

    fn shown(&self) -> String {
        format!("`{}` with {}", self.tool, clip(&self.arguments.to_string(), 200))
    }
}

/// Names every field that differs.
fn hold_arguments(pattern: &Matcher, arguments: &Value) -> Result<(), Stop> {
    if pattern.try_mismatch(arguments).map_err(|runaway| Stop::error(runaway.to_string()))?.is_none() {
        return Ok(());
    }
    let fields = pattern.source().as_object().into_iter().flatten().filter(|_| arguments.is_object());
    let differences = fields.filter_map(|(name, wanted)| {
        let mismatch = Matcher::new(&json!({name: wanted})).ok()?.mismatch(arguments)?;
        let actual = mismatch.actual.map_or("missing".into(), |actual| clip(&actual.to_string(), 120));
        Some(format!(
            "{} is {actual}, where {} is expected",
            mismatch.pointer.trim_start_matches('/'),
            clip(&mismatch.expected.to_string(), 120)
        ))
    });
    let said = Some(differences.collect::<Vec<_>>().join("; ")).filter(|said| !said.is_empty());
    Err(Stop::failed(said.unwrap_or("the arguments are no JSON object".into()))
        .comparing(pattern.source().clone(), arguments.clone()))
}

/// `strict` allows no call but the expected ones.
pub(crate) fn score(expected: &[Node], made: &[Made], strict: bool) -> Result<(), (FailureKind, Stop)> {
    let plan = Plan::of(expected);
    if let Some(first) = made.first().filter(|_| plan.calls.is_empty()) {
        return Err((
            FailureKind::WrongTool,
            Stop::failed(format!("no call is expected, and the model called {}", first.shown())),
        ));
    }
    let best = plan.search(made, false);
    if let Some(missing) = plan.first_missing(&best) {
        let (kind, stop) = plan.explain(missing, &best, made);
        return Err((
            kind,
            stop.at(&format!("call: {}", plan.calls[missing].step.tool), plan.calls[missing].line),
        ));
    }
    let exact = strict.then(|| plan.search(made, true));
    match exact
        .filter(|exact| plan.first_missing(exact).is_some() || exact.iter().flatten().count() < made.len())
    {
        Some(exact) => {
            let extra = &made[exact.iter().flatten().count().min(made.len() - 1)];
            Err((
                FailureKind::WrongTool,
                Stop::failed(format!(
                    "the model made an extra call, which --strict-calls forbids: {}",
                    extra.shown()
                )),
            ))
        }
        None => Ok(()),
    }
}

/// For each expected call, the call that was matched with it.
type Matching = Vec<Option<usize>>;

/// The expected calls, and for each those that must come before it.
struct Plan<'c> {
    calls: Vec<&'c ExpectedCall>,
    earlier: Vec<Vec<usize>>,
}

impl<'c> Plan<'c> {
    fn of(nodes: &'c [Node]) -> Self {
        let mut plan = Self { calls: Vec::new(), earlier: Vec::new() };
        plan.add(nodes, true, &[]);
        plan
    }

    fn add(&mut self, nodes: &'c [Node], is_ordered: bool, before_group: &[usize]) {
        let first = self.calls.len();
        for node in nodes {
            let siblings = (first..self.calls.len()).filter(|_| is_ordered);
            let earlier: Vec<usize> = before_group.iter().copied().chain(siblings).collect();
            match node {
                Node::Call(call) => {
                    self.calls.push(call);
                    self.earlier.push(earlier);
                }
                Node::Ordered(inner) => self.add(inner, true, &earlier),
                Node::Unordered(inner) => self.add(inner, false, &earlier),
            }
        }
    }

    fn first_missing(&self, matching: &Matching) -> Option<usize> {
        (0..self.calls.len()).find(|&index| matching[index].is_none() && !self.calls[index].optional)
    }

    fn is_due(&self, index: usize, matching: &Matching) -> bool {
        let is_overtaken = self
            .earlier
            .iter()
            .zip(matching)
            .any(|(earlier, later)| later.is_some() && earlier.contains(&index));
        let has_waited = self.earlier[index]
            .iter()
            .all(|&earlier| matching[earlier].is_some() || self.calls[earlier].optional);
        matching[index].is_none() && has_waited && !is_overtaken
    }

    /// Whether it makes no difference which of two expected calls is matched first.
    fn are_alike(&self, one: usize, other: usize, made: &[Made]) -> bool {
        let fits = |call: &Made, index: usize| matches!(call.fits[index], Fit::Fits);
        self.calls[one].optional == self.calls[other].optional
            && self.earlier[one] == self.earlier[other]
            && self.earlier.iter().all(|earlier| earlier.contains(&one) == earlier.contains(&other))
            && made.iter().all(|call| fits(call, one) == fits(call, other))
    }

    /// The matching that gets furthest. Where extra calls are allowed, optional ones change nothing, and a call that fits is best used at once.
    fn search(&self, made: &[Made], strict: bool) -> Matching {
        let mut reached: Vec<Matching> = vec![vec![None; self.calls.len()]];
        for (position, call) in made.iter().enumerate() {
            let (mut next, mut seen) = (Vec::new(), HashSet::new());
            for matching in &reached {
                let mut choices: Vec<usize> = Vec::new();
                for index in (0..self.calls.len()).filter(|&index| {
                    matches!(call.fits[index], Fit::Fits) && (strict || !self.calls[index].optional)
                }) {
                    if self.is_due(index, matching)
                        && !choices.iter().any(|&chosen| self.are_alike(chosen, index, made))
                    {
                        choices.push(index);
                    }
                }
                let with = |&index: &usize| {
                    let mut longer = matching.clone();
                    longer[index] = Some(position);
                    longer
                };
                let successors =
                    choices.iter().map(with).chain((choices.is_empty() && !strict).then(|| matching.clone()));
                next.extend(
                    successors.filter(|one| seen.insert(one.iter().map(Option::is_some).collect::<Vec<_>>())),
                );
            }
            if next.is_empty() {
                break;
            }
            reached = next;
        }
        let progress =
            |matching: &Matching| (self.first_missing(matching).is_none(), matching.iter().flatten().count());
        reached.into_iter().rev().max_by_key(progress).unwrap_or_default()
    }

    fn explain(&self, missing: usize, matching: &Matching, made: &[Made]) -> (FailureKind, Stop) {
        let name = &self.calls[missing].step.tool;
        let spare = || {
            made.iter()
                .enumerate()
                .filter(|(position, _)| !matching.contains(&Some(*position)))
                .map(|(_, call)| call)
        };
        if spare().any(|call| matches!(call.fits[missing], Fit::Fits)) {
            let before = self.earlier[missing]
                .iter()
                .max_by_key(|&&earlier| matching[earlier])
                .map_or("", |&earlier| &self.calls[earlier].step.tool);
            return (
                FailureKind::WrongOrder,
                Stop::failed(format!("`{name}` was called before `{before}`, and is expected after it")),
            );
        }
        // A call that is right for another expected one is no attempt at this one.
        let attempts = spare().filter(|call| {
            !call.fits.iter().zip(matching).any(|(fit, taken)| matches!(fit, Fit::Fits) && taken.is_none())
        });
        let failures = attempts.filter_map(|call| {
            if let Fit::Fails(kind, stop) = &call.fits[missing] { Some((*kind, stop.clone())) } else { None }
        });
        failures.max_by_key(|(kind, stop)| (stop.outcome == TestOutcome::Error, *kind)).unwrap_or_else(|| {
            let called: Vec<&str> = made.iter().map(|call| call.tool.as_str()).collect();
            let instead = if called.is_empty() { "no tool".into() } else { clip(&called.join(", "), 300) };
            (
                FailureKind::WrongTool,
                Stop::failed(format!(
                    "the expected call of `{name}` was not made; the model called {instead}"
                )),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use wmcp_verify::scenario::Document;

    use super::*;

    /// A letter is a call, and one with `?` after it is optional. `(…)` is ordered and `{…}` unordered.
    fn nodes(text: &mut std::iter::Peekable<std::str::Chars<'_>>) -> Vec<Value> {
        let mut found = Vec::new();
        while let Some(next) = text.next().filter(|next| !matches!(next, ')' | '}')) {
            found.push(match next {
                '(' => json!({"ordered": nodes(text)}),
                '{' => json!({"unordered": nodes(text)}),
                name => json!({"functionName": name, "optional": text.next_if_eq(&'?').is_some()}),
            });
        }
        found
    }

    fn scored(expected: Value, calls: &[(String, Value)], strict: bool) -> Result<(), (FailureKind, String)> {
        let document = Document::from_json(&json!([{"expectedCall": expected}]).to_string()).unwrap();
        let case = crate::suite::read(&document).unwrap().remove(0);
        let made: Vec<Made> =
            calls.iter().map(|(name, arguments)| Made::new(name, arguments, &case.calls())).collect();
        score(&case.expected, &made, strict).map_err(|(kind, stop)| (kind, stop.failure.message))
    }

    fn failure(expected: &str, calls: &str, strict: bool) -> Option<FailureKind> {
        let calls: Vec<_> = calls.chars().map(|name| (name.to_string(), json!({}))).collect();
        scored(nodes(&mut expected.chars().peekable()).into(), &calls, strict).err().map(|(kind, _)| kind)
    }

    #[test]
    fn order_groups_and_options() {
        let (tool, order) = (Some(FailureKind::WrongTool), Some(FailureKind::WrongOrder));
        let cases = [
            ("ab", "ab", None, None),
            ("ab", "xaxbx", None, tool),
            ("ab", "ba", order, order),
            ("ab", "bab", None, tool),
            ("ab", "b", tool, tool),
            ("aa", "a", tool, tool),
            ("a?a", "a", None, None),
            ("a?b", "ba", None, tool),
            ("{ab?}c", "ac", None, None),
            ("{ab}c", "acb", order, order),
            ("{(ab)(ac)}", "acab", None, None),
            ("{(ab)c}d", "acbd", None, None),
            ("{(ab)c}", "bca", order, order),
            ("a?", "", None, None),
            ("", "", None, None),
            ("", "a", tool, tool),
        ];
        for (expected, calls, lenient, strict) in cases {
            assert_eq!(
                (failure(expected, calls, false), failure(expected, calls, true)),
                (lenient, strict),
                "{expected} {calls}"
            );
        }
    }

    #[test]
    fn a_large_group_of_like_calls_is_scored() {
        assert_eq!(
            failure(&format!("{{{}}}", "a".repeat(60)), &"a".repeat(59), true),
            Some(FailureKind::WrongTool)
        );
    }

    #[test]
    fn a_loose_pattern_leaves_the_exact_one_its_call() {
        let expected =
            json!([{"unordered": [{"functionName": "a"}, {"functionName": "a", "arguments": {"n": 1}}]}]);
        assert_eq!(
            scored(expected, &[("a".into(), json!({"n": 1})), ("a".into(), json!({"n": 2}))], true),
            Ok(())
        );
    }

    #[test]
    fn every_wrong_field_is_named() {
        let expected =
            json!([{"functionName": "a", "arguments": {"date": "2027-01-08", "guests": 4, "time": "19:00"}}]);
        let said =
            r#"date is "8 Jan", where "2027-01-08" is expected; guests is missing, where 4 is expected"#;
        assert_eq!(
            scored(expected, &[("a".into(), json!({"date": "8 Jan", "time": "19:00"}))], false),
            Err((FailureKind::WrongArgument, said.into()))
        );
    }
}
