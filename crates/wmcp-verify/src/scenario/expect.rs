//! Holds a reply, an element or the page to a step's expectations.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use wmcp_browser::Matches;
use wmcp_judge::claim::{unwrapped, unwrapped_texts};
use wmcp_judge::observer::Change;
use wmcp_judge::outcome::Outcome;
use wmcp_schema::{Matcher, Mismatch, Runaway};
use wmcp_types::json::plain;
use wmcp_types::text::clip;
use wmcp_types::{Claim, Effect, Reply, Status, Tier};

use super::expectations::OF_PAGE;
use super::{Expectations, Player, Stop};

pub(super) const POLL: Duration = Duration::from_millis(40);
const SHOWN_EFFECTS: usize = 12;

/// An output as it is, and then whatever its wrappers hold: MCP content, or JSON in text.
pub(super) fn views(output: &Value) -> Vec<Value> {
    [output.clone()].into_iter().chain(unwrapped(output)).collect()
}

/// Passes if `pattern` matches any of `views`, and otherwise says how the first differs.
pub fn hold(what: &str, pattern: &Value, views: &[Value]) -> Result<(), Stop> {
    hold_views(what, pattern, &views[0], |matcher| {
        views.iter().map(|view| matcher.try_mismatch(view)).collect()
    })
}

fn hold_output(pattern: &Value, reply: &Reply) -> Result<(), Stop> {
    let Some(whole) = &reply.large_output else { return hold("output", pattern, &views(&reply.output)) };
    let views = [whole.as_str().into()].into_iter().chain(unwrapped_texts(whole.as_str()));
    hold_views("output", pattern, &reply.output, |matcher| {
        views.map(|view| matcher.try_mismatch_in(&view)).collect()
    })
}

/// `compare` says how each view differs. A failure shows `actual`.
fn hold_views(
    what: &str,
    pattern: &Value,
    actual: &Value,
    compare: impl FnOnce(&Matcher) -> Result<Vec<Option<Mismatch>>, Runaway>,
) -> Result<(), Stop> {
    let mismatches = compare(&Matcher::new(pattern).map_err(|error| Stop::error(error.problem))?);
    let mismatches = mismatches.map_err(|runaway| Stop::error(format!("{what}: {runaway}")))?.into_iter();
    // What must not be there must be in no view.
    let is_negated =
        pattern.as_object().is_some_and(|pattern| pattern.len() == 1 && pattern.contains_key("$not"));
    let mismatches: Option<Vec<Mismatch>> =
        if is_negated { Some(mismatches.flatten().collect()) } else { mismatches.collect() };
    let deepest = mismatches
        .into_iter()
        .flatten()
        .rev()
        .max_by_key(|mismatch| (mismatch.actual.is_some(), mismatch.pointer.len()));
    let Some(Mismatch { pointer, actual: found, .. }) = deepest else { return Ok(()) };
    let message = match (pointer.as_str(), found) {
        ("", _) => format!("{what} differs"),
        (_, None) => format!("{what} has nothing at {pointer}"),
        (_, Some(actual)) => {
            format!("{what} differs at {pointer}, which is {}", clip(&actual.to_string(), 120))
        }
    };
    Err(Stop::failed(message).comparing(pattern.clone(), actual.clone()))
}

/// Holds each field of `actual` that is expected.
pub(super) fn hold_fields(expect: &Expectations, actual: &Value) -> Result<(), Stop> {
    each(expect, |key, pattern| {
        actual.get(key).map_or(Ok(()), |field| hold(key, pattern, std::slice::from_ref(field)))
    })
}

fn each(expect: &Expectations, check: impl Fn(&str, &Value) -> Result<(), Stop>) -> Result<(), Stop> {
    expect
        .0
        .iter()
        .try_for_each(|(key, pattern, line)| check(key, pattern).map_err(|stop| stop.at("", *line)))
}

/// A call must have ended, unless its status is expected. With nothing expected, it must not have been refused.
pub(super) fn hold_call(outcome: &Outcome, expect: Option<&Expectations>) -> Result<(), Stop> {
    let reply = &outcome.reply;
    let said = || clip(&reply.text(), 300);
    let has_ended =
        matches!(reply.status, Status::Completed | Status::Navigated | Status::Threw | Status::Cancelled);
    if !has_ended && expect.is_none_or(|expect| expect.get("status").is_none()) {
        let hint = if reply.status == Status::AwaitingUser {
            ". Use `start`, then act for the person, then `await`"
        } else {
            ""
        };
        return Err(Stop::failed(format!("{}{hint}", said())).comparing("completed", reply.status.as_str()));
    }
    let Some(expect) = expect else {
        return match (outcome.is_sure_refusal(), reply.status) {
            (true, _) => Err(Stop::failed(format!(
                "the call was refused: {}. If that is meant, add `expect: {{ claim: refusal }}`",
                said()
            ))),
            (_, Status::Cancelled) => Err(Stop::failed(said()).comparing("completed", "cancelled")),
            _ => Ok(()),
        };
    };
    let with_reply = |mut stop: Stop| {
        stop.failure.message = format!("{}; the reply was {}", stop.failure.message, said());
        stop
    };
    each(expect, |key, pattern| match key {
        "status" => hold(key, pattern, &[json!(reply.status)]).map_err(with_reply),
        "claim" => hold(key, pattern, &[json!(outcome.reading.claim)])
            .map_err(with_reply)
            .map_err(|stop| unread(stop, outcome)),
        "output" if reply.error.is_some() => hold(key, pattern, &[Value::Null]).map_err(with_reply),
        "output" => hold_output(pattern, reply),
        "error" => hold(
            key,
            pattern,
            &reply.error.as_ref().map_or(vec![Value::Null, json!("")], |error| {
                vec![json!(error), json!(error.lines().next())]
            }),
        ),
        "effects" => hold_effects(outcome, pattern),
        "outputSchema" => hold_output_schema(outcome),
        _ => Ok(()),
    })
}

/// How a call that has ended fails an `expect` whose captures are filled in, if it does.
pub(crate) fn unmet(outcome: &Outcome, expect: &Value) -> Option<String> {
    objection(outcome, expect).map(|stop| stop.failure.message)
}

/// The same, with whether it failed or could not be told.
pub(crate) fn objection(outcome: &Outcome, expect: &Value) -> Option<Stop> {
    let each =
        expect.as_object().into_iter().flatten().map(|(key, pattern)| (key.clone(), pattern.clone(), None));
    hold_call(outcome, Some(&Expectations(each.collect()))).err()
}

fn hold_output_schema(outcome: &Outcome) -> Result<(), Stop> {
    let schema =
        outcome.tool.output_schema.as_ref().ok_or_else(|| Stop::failed("the tool has no outputSchema"))?;
    let schema = wmcp_schema::Schema::compile(schema).map_err(|error| Stop::error(error.to_string()))?;
    match wmcp_judge::rules::output_breaks_schema::objection(&schema, &outcome.reply.whole_output()) {
        Some(objection) => {
            Err(Stop::failed(format!("the output fails the tool's outputSchema: {objection}")))
        }
        None => Ok(()),
    }
}

/// Prose that wmcp cannot read is no fault of the site's.
fn unread(mut stop: Stop, outcome: &Outcome) -> Stop {
    if outcome.reading.claim == Claim::Unclear && outcome.reading.basis == wmcp_types::ClaimBasis::Prose {
        stop.outcome = wmcp_types::TestOutcome::Error;
        stop.failure.message.push_str(
            ", which cannot be read either way. Expect its `output`, or name the site's replies in wmcp.toml",
        );
    }
    stop
}

fn hold_effects(outcome: &Outcome, pattern: &Value) -> Result<(), Stop> {
    let gaps = &outcome.observation.gaps;
    let missing = match pattern.as_str() {
        Some("some") if outcome.acts().next().is_some() => return Ok(()),
        Some("some") => Some(pattern),
        Some(absence) => {
            hold_absence(outcome, absence)?;
            None
        }
        None => {
            let patterns = pattern.as_array().map_or(std::slice::from_ref(pattern), Vec::as_slice);
            let Some(missing) = first_unseen(outcome, patterns)? else { return Ok(()) };
            Some(missing)
        }
    };
    if !gaps.is_empty() {
        return Err(Stop::error(format!("the effects could not all be seen: {}", gaps.join("; "))));
    }
    match missing {
        Some(missing) => Err(Stop::failed("no such effect was seen")
            .comparing(missing.clone(), listed(outcome.changes().iter()))),
        None => Ok(()),
    }
}

/// `absence` is `none`, `nothing-stored` or `no-marker`.
fn hold_absence(outcome: &Outcome, absence: &str) -> Result<(), Stop> {
    if absence == "no-marker" {
        if outcome.observation.markers.is_empty() {
            return Ok(());
        }
        return Err(Stop::failed("the <wmcp-marker> in the input became an element of the page"));
    }
    match outcome.acts().find(|act| absence == "none" || act.tier == Tier::Stored) {
        Some(act) => Err(Stop::failed(format!("the call changed {}", act.place))
            .comparing(absence, listed(outcome.acts()))),
        None => Ok(()),
    }
}

fn first_unseen<'p>(outcome: &Outcome, patterns: &'p [Value]) -> Result<Option<&'p Value>, Stop> {
    for pattern in patterns {
        let mut held = outcome.changes().iter().map(|change| hold_effect(change, pattern));
        match held
            .find(|held| !held.as_ref().is_err_and(|stop| stop.outcome == wmcp_types::TestOutcome::Failed))
        {
            Some(held) => held?,
            None => return Ok(Some(pattern)),
        }
    }
    Ok(None)
}

/// Where several values went or came at one place, any of them will do.
fn hold_effect(change: &Change, pattern: &Value) -> Result<(), Stop> {
    let effect = change.effect();
    let each =
        |side: &Value| side.as_array().into_iter().flatten().chain([side]).cloned().collect::<Vec<_>>();
    let afters = each(&effect.after).into_iter().map(|after| json!(Effect { after, ..effect.clone() }));
    let befores = each(&effect.before).into_iter().map(|before| json!(Effect { before, ..effect.clone() }));
    hold("effects", pattern, &afters.chain(befores).collect::<Vec<_>>())
}

fn listed<'c>(changes: impl Iterator<Item = &'c Change>) -> Value {
    json!(changes.take(SHOWN_EFFECTS).map(Change::abridged).collect::<Vec<_>>())
}

fn hold_matches(expect: &Expectations, found: &Matches) -> Result<(), Stop> {
    // A pattern that is written on one line matches text that the markup wraps.
    let texts = |text: &str| vec![json!(text), json!(text.split_whitespace().collect::<Vec<_>>().join(" "))];
    let with_number = |mut views: Vec<Value>| {
        views.extend(views[0].as_str().and_then(|text| text.parse::<f64>().ok()).map(Value::from));
        views
    };
    each(expect, |key, pattern| {
        let held = match key {
            "exists" => return hold(key, pattern, &[json!(found.count > 0)]),
            "count" => return hold(key, pattern, &[json!(found.count)]),
            "visible" => hold(key, pattern, &[json!(found.visible)]),
            "text" => {
                hold(key, pattern, &with_number(found.text.as_deref().map_or(vec![Value::Null], texts)))
            }
            "value" => hold(key, pattern, &with_number(vec![found.value.clone()])),
            "attribute" => {
                let (name, present) = (plain(&pattern["name"]), json!({"$type": "string"}));
                let actual = found
                    .attributes
                    .get(&name)
                    .or(found.attributes.get(&name.to_lowercase()))
                    .cloned()
                    .unwrap_or_default();
                hold(
                    &format!("the attribute {name}"),
                    pattern.get("value").unwrap_or(&present),
                    &with_number(vec![actual]),
                )
            }
            _ => Ok(()),
        };
        held.map_err(|stop| {
            if found.count == 0 {
                Stop::failed("nothing matches the selector").comparing(pattern.clone(), Value::Null)
            } else {
                stop
            }
        })
    })
}

impl Player<'_> {
    /// Looks again until `check` passes, errs, or the time is up.
    async fn eventually<T, Checked: Future<Output = Result<T, Stop>>>(
        &self,
        patience: Duration,
        check: impl Fn() -> Checked,
    ) -> Result<T, Stop> {
        let deadline = Instant::now() + patience;
        loop {
            match check().await {
                Err(stop) if stop.outcome == wmcp_types::TestOutcome::Failed && Instant::now() < deadline => {
                    tokio::time::sleep(POLL).await
                }
                ending => return ending,
            }
        }
    }

    /// With nothing expected of it, the element must exist. Gives what can be captured of it.
    pub(super) async fn expect_dom(
        &self,
        selector: &str,
        everywhere: bool,
        expect: Option<&Expectations>,
        patience: Duration,
    ) -> Result<Value, Stop> {
        let exists = Expectations(vec![("exists".into(), json!(true), None)]);
        let expect = expect
            .filter(|expect| expect.0.iter().any(|(key, ..)| !OF_PAGE.contains(&key.as_str())))
            .unwrap_or(&exists);
        self.eventually(patience, || async {
            let read = self.page.unless_dialog(self.page.dom().matches(selector, everywhere)).await;
            let found = read.ok_or_else(|| Stop::failed("a dialog opened, and no step answers it here"))?;
            let found = found.map_err(|error| if self.may_pass(&error) { Stop::failed(error.to_string()) } else { error.into() })?;
            hold_matches(expect, &found)?;
            Ok(json!({"count": found.count, "text": found.text, "value": found.value, "attributes": found.attributes}))
        })
        .await
    }

    /// The URL, the tools and the events.
    pub(super) async fn expect_page(&self, expect: &Expectations, patience: Duration) -> Result<(), Stop> {
        // What must be absent could still be on its way.
        if expect.get("tools").is_some_and(|tools| tools.is_array() || tools.get("excludes").is_some()) {
            self.page.await_quiet_tools(Instant::now()).await?;
        }
        self.eventually(patience, || async {
            each(expect, |key, pattern| match key {
                "url" => hold(key, pattern, &self.addresses()),
                "tools" => self.hold_tools(pattern),
                "events" => {
                    let events = self.page.timeline().tool_events_since(self.began);
                    let tools = |kind: &str| json!(events.iter().filter(|event| event.kind == kind).map(|event| &event.tool).collect::<Vec<_>>());
                    hold(key, pattern, &[json!({"toolactivated": tools("toolactivated"), "toolcancel": tools("toolcancel")})])
                }
                _ => Ok(()),
            })
        })
        .await
    }

    /// The page's URL from its path on, since a served folder's port changes, and as a whole.
    fn addresses(&self) -> Vec<Value> {
        let whole = self.page.url();
        let path = url::Url::parse(&whole).ok().map(|url| json!(url[url::Position::BeforePath..]));
        path.into_iter().chain([json!(whole)]).collect()
    }

    fn hold_tools(&self, pattern: &Value) -> Result<(), Stop> {
        let mut present: Vec<String> = self.page.tools().into_iter().map(|live| live.tool.name).collect();
        present.sort();
        present.dedup();
        let names = |list: &Value| list.as_array().into_iter().flatten().map(plain).collect::<Vec<_>>();
        let wanted = names(pattern.get("includes").unwrap_or(pattern));
        let is_unwanted = |name: &&String| {
            if pattern.is_array() {
                !wanted.contains(name)
            } else {
                names(&pattern["excludes"]).contains(name)
            }
        };
        let missing = wanted
            .iter()
            .find(|name| !present.contains(name))
            .map(|name| format!("the page has no tool `{name}`"));
        match missing.or_else(|| {
            present.iter().find(is_unwanted).map(|name| format!("the page has the tool `{name}`"))
        }) {
            Some(message) => Err(Stop::failed(message).comparing(pattern.clone(), present)),
            None => Ok(()),
        }
    }
}
