//! The trials that show which tools make records, and which ids are new on each page.

use serde_json::Value;
use wmcp_judge::outcome::{Outcome, intent};
use wmcp_judge::state::Kind;
use wmcp_judge::state::names_id;
use wmcp_schema::edges::{fields, with_value};
use wmcp_types::json::{leaves, plain};
use wmcp_types::net::from_path_on;
use wmcp_types::text::words;
use wmcp_types::{Capture, Pick, Reply, Step};

use super::ids::{self, Sighting};
use super::linking::{id_prefix, shares_stem};
use super::{Handle, Journey, Label, Made, Model, Place, template_of};
use crate::audit::runner::{Need, Runner};
use crate::audit::subject::{Found, Subject};
use crate::error::VerifyError;
use crate::trial::Observing;
use crate::trial::captures::unique;

/// How many reading tools are asked for a new record.
const MAX_LISTERS: usize = 3;
/// How many of its texts are tried as a new record's label.
const MAX_LABELS: usize = 2;

/// Gives a handle to each of `sightings` that another page has otherwise. `step` finds them, after `place`.
pub(in crate::audit) async fn learn_fresh(
    runner: &mut Runner<'_>,
    model: &mut Model,
    (place, step): (&Place, &Step),
    mut sightings: Vec<Sighting>,
) -> Result<(), VerifyError> {
    let is_known = |value: &Value| {
        model.handles.iter().any(|handle| handle.value == *value || handle.aliases.contains(value))
    };
    sightings.retain(|sighting| sighting.may_be_fresh() && !is_known(&sighting.value));
    if sightings.is_empty() {
        return Ok(());
    }
    // Where a load costs too much, to capture an id that has stayed the same does no harm.
    if runner.can_afford_load() {
        let again = async {
            runner.load_anew(&model.setup(place, &step.tool)).await?;
            let outcome = if step.calls() { runner.take(step, Observing::Off).await? } else { None };
            let reply = outcome.map(|outcome| outcome.reply).unwrap_or_default();
            let mut fresh = Vec::new();
            for sighting in &sightings {
                let now = crate::trial::captures::picked(runner.page()?, &sighting.pick, &reply)
                    .await
                    .unwrap_or_default();
                let has_stayed = now.contains(&sighting.value)
                    || leaves(&reply.output).iter().any(|(_, own)| **own == sighting.value);
                fresh.extend((!has_stayed && !now.is_empty()).then(|| sighting.clone()));
            }
            Ok(fresh)
        };
        sightings = VerifyError::unless_fatal(again.await)?.unwrap_or_default();
    }
    for sighting in sightings {
        let mut handle = handle_of(model, &sighting, &step.tool);
        handle.calls.push((place.clone(), step.clone().capturing(&handle.name, sighting.capture())));
        model.handles.push(handle);
    }
    Ok(())
}

fn handle_of(model: &Model, sighting: &Sighting, tool: &str) -> Handle {
    let context: Vec<String> = words(tool).into_iter().skip(1).chain(sighting.context.clone()).collect();
    // An id such as `shape_7` may name its kind.
    let own_kind = id_prefix(&sighting.value).map_or(Vec::new(), |prefix| words(&prefix));
    let noun =
        context.iter().find(|word| !names_id(word)).map_or("record", |word| word.trim_end_matches('s'));
    let is_bare = words(&sighting.key).len() < 2;
    Handle {
        name: model.free_name(&if is_bare { format!("{noun}_id") } else { sighting.key.clone() }),
        key: sighting.key.clone(),
        // A name may begin with its noun.
        context: context.into_iter().chain(words(tool).into_iter().take(1)).chain(own_kind).collect(),
        value: sighting.value.clone(),
        aliases: sighting.aliases.iter().filter(|alias| plain(alias).len() > 5).cloned().collect(),
        converted: None,
        calls: Vec::new(),
        made: None,
    }
}

/// Gives the record that `subject` makes a handle, if two calls of it make two that can be told apart.
pub(in crate::audit) async fn learn_made(
    runner: &mut Runner<'_>,
    model: &mut Model,
    subjects: &[Subject],
    index: usize,
) -> Result<(), VerifyError> {
    let subject = &subjects[index];
    let Some(found) = subject.accepted_control().filter(|_| !subject.reads()) else { return Ok(()) };
    let others = || subjects.iter().filter(|other| other.tool.name != subject.tool.name);
    let field_names: Vec<String> = others().flat_map(Subject::required_fields).collect();
    let labels = labels_of(subject, found);

    let may_add = !labels.is_empty()
        && (has_added(&found.outcome) || intent::adds(&subject.tool) || found.references.is_empty());
    let has_use = others().any(|other| other.reads() || !other.required_fields().is_empty());
    if !has_use || (!may_add && new_ids(&found.outcome, &field_names, None).is_empty()) {
        return Ok(());
    }
    let mut making = Making { runner, model, subjects, subject, found, label: None, field_names };
    // A text may be one of a few words that its schema does not list.
    for label in labels.into_iter().map(Some).chain([None]) {
        let smallest =
            subject.required_part(&found.outcome.input, label.as_ref().map(|(path, _)| path.as_str()));
        let mut inputs = vec![smallest, found.outcome.input.clone()];
        inputs.dedup();
        making.label = label;
        for input in inputs {
            if let Ok(Learnt::Done) = VerifyError::unless_fatal(making.learn(&input).await)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn has_added(call: &Outcome) -> bool {
    call.edits.iter().any(|edit| edit.kind() == Kind::Added && edit.holds_input)
}

/// The paths of the free texts in the control, each with the start of new values for it.
fn labels_of(subject: &Subject, found: &Found) -> Vec<(String, String)> {
    let (Some(schema), input) = (subject.usable_schema(), &found.outcome.input) else { return Vec::new() };
    let required = subject.required_fields();
    let mut texts: Vec<(String, &str)> =
        fields(input).into_iter().filter_map(|(path, value)| Some((path, value.as_str()?))).collect();
    texts.retain(|(path, text)| {
        let is_prose = text.chars().all(|letter| letter.is_alphabetic() || " .,'-".contains(letter));
        is_prose && !names_id(path) && found.references.iter().all(|reference| reference.path != *path)
    });
    texts.sort_by_key(|(path, _)| !required.iter().any(|name| path[1..] == *name));
    let labels = texts.into_iter().filter_map(|(path, text)| {
        let fits = |start: &String| {
            with_value(input, &path, unique(start).into()).is_some_and(|input| schema.accepts(&input))
        };
        let start = [format!("{text} "), text.to_owned(), String::new()].into_iter().find(fits)?;
        Some((path, start))
    });
    labels.take(MAX_LABELS).collect()
}

/// The ids in a reply that were not given to the call.
fn new_ids(call: &Outcome, field_names: &[String], label: Option<(&str, &str)>) -> Vec<Sighting> {
    let given = leaves(&call.input);
    let mut found = ids::in_reply(&call.reply.output, label, field_names);
    found.retain(|sighting| {
        given.iter().all(|(name, value)| {
            **value != sighting.value
                || (sighting.value.is_number() && !names_id(name) && *name != sighting.key)
        })
    });
    found
}

enum Learnt {
    Refused,
    Done,
}

struct Making<'a, 'b> {
    runner: &'a mut Runner<'b>,
    model: &'a mut Model,
    subjects: &'a [Subject],
    subject: &'a Subject,
    found: &'a Found,
    label: Option<(String, String)>,
    field_names: Vec<String>,
}

impl Making<'_, '_> {
    async fn learn(&mut self, input: &Value) -> Result<Learnt, VerifyError> {
        let mut step = self.subject.step.with_input(self.found.template(input));
        let mut label = None;
        if let Some((path, start)) = &self.label {
            let name = self.model.free_name(path.rsplit('/').next().unwrap_or_default());
            step.input = with_value(&step.input, path, template_of(&name).into()).unwrap_or_default();
            step =
                step.capturing(&name, Capture::Pick(Pick { unique: Some(start.clone()), ..Pick::default() }));
            label = Some(Label { path: path.clone(), name, usual: None });
        }
        self.runner.ready(&self.found.setup, Some(&step.tool), Need::Renewed).await?;
        let Some(call) = self.runner.take(&step, Observing::Alone).await?.filter(Outcome::is_accepted) else {
            return Ok(Learnt::Refused);
        };
        let made = Made { tool: step.tool.clone(), label, addresses: Vec::new(), is_kept: call.wrote() };
        let text = made.label.as_ref().and_then(|label| self.runner.captures().get(&label.name)).map(plain);
        let addresses = self.addresses().await?;

        let mut candidates = self.in_own_reply(&call, &step, &made, text.as_deref());
        if let Some(text) = text.as_deref().filter(|_| candidates.is_empty()) {
            let attributes = self.runner.page()?.dom().id_attributes().await;
            let shown = self.on_page(&call, &step, &made, text, ids::in_page(&attributes)).await?;
            candidates = self.in_lists(&step, &made, text).await?;
            candidates.extend(shown);
            candidates.extend(self.by_name(&call, &step, &made, text));
        }
        for mut handle in candidates.into_iter().take(2) {
            let (id, slot) = (plain(&handle.value), template_of(&handle.name));
            let own = addresses.iter().map(|address| wmcp_types::text::replace_word(address, &id, &slot));
            let mut own: Vec<String> = own.filter(|address| address.matches(&slot).count() == 1).collect();
            // A small number is the id of other records too.
            let is_named = |address: &str| {
                words(&address.replace(&slot, "")).iter().any(|word| shares_stem(word, &handle.context))
            };
            let is_only = own.len() == 1;
            own.retain(|address| id.len() > 3 || is_only || is_named(address));
            own.dedup();
            handle.made = Some(Made { addresses: own, ..made.clone() });
            if self.adopt(handle, input).await? {
                break;
            }
        }
        Ok(Learnt::Done)
    }

    /// The page's own, and those of its links.
    async fn addresses(&self) -> Result<Vec<String>, VerifyError> {
        let page = self.runner.page()?;
        let links =
            page.dom().links(false).await?.links.into_iter().filter(crate::audit::plan::addresses::is_safe);
        Ok([page.url()].into_iter().chain(links.map(|link| link.url)).map(|url| from_path_on(&url)).collect())
    }

    fn handle(
        &self,
        sighting: &Sighting,
        step: &Step,
        made: &Made,
        reading: Option<(Place, Step)>,
    ) -> Handle {
        let mut handle = handle_of(self.model, sighting, &step.tool);
        handle.aliases.clear();
        handle.calls.push((self.found.place.clone(), step.clone()));
        handle.calls.extend(reading);
        if let Some((_, last)) = handle.calls.last_mut() {
            last.capture.insert(handle.name.clone(), sighting.capture());
        }
        Handle { made: Some(made.clone()), ..handle }
    }

    fn in_own_reply(&self, call: &Outcome, step: &Step, made: &Made, text: Option<&str>) -> Vec<Handle> {
        let having = made.label.as_ref().map(|label| template_of(&label.name)).unwrap_or_default();
        // A reply may give the whole list back, with the new record somewhere in it.
        let mut sightings =
            text.map_or(Vec::new(), |text| new_ids(call, &self.field_names, Some((text, &having))));
        sightings.retain(|sighting| sighting.pick.pattern.is_none());
        sightings.extend(new_ids(call, &self.field_names, None));
        sightings.retain(|sighting| text.is_none_or(|text| !text.contains(&plain(&sighting.value))));
        sightings.iter().map(|sighting| self.handle(sighting, step, made, None)).collect()
    }

    async fn on_page(
        &self,
        call: &Outcome,
        step: &Step,
        made: &Made,
        text: &str,
        shown: Vec<Sighting>,
    ) -> Result<Vec<Handle>, VerifyError> {
        let page = self.runner.page()?;
        let mut sightings =
            if call.landing.is_some() { ids::in_address(&from_path_on(&page.url())) } else { Vec::new() };
        for sighting in
            shown.into_iter().filter(|sighting| names_id(&sighting.key) || sighting.may_be_fresh())
        {
            let pick = Pick { having: Some(text.into()), ..sighting.pick.clone() };
            if let Some(value) =
                crate::trial::captures::picked(page, &pick, &Reply::default()).await.unwrap_or_default().pop()
            {
                let having = made.label.as_ref().map(|label| template_of(&label.name));
                sightings.push(Sighting { value, pick: Pick { having, ..pick }, ..sighting });
            }
        }
        sightings.retain(|sighting| {
            leaves(&call.input).iter().all(|(_, value)| plain(value) != plain(&sighting.value))
        });
        Ok(sightings.iter().map(|sighting| self.handle(sighting, step, made, None)).collect())
    }

    async fn in_lists(&mut self, step: &Step, made: &Made, text: &str) -> Result<Vec<Handle>, VerifyError> {
        let having = made.label.as_ref().map(|label| template_of(&label.name)).unwrap_or_default();
        let here = &self.model.routes[self.found.place.route].tools;
        let listers = self.subjects.iter().filter(|other| other.reads() && here.contains(&other.tool.name));
        let listers = listers.filter_map(|other| Some((other, other.accepted_control()?)));
        let listers = listers.filter(|(_, found)| {
            found.place.handles.iter().all(|handle| self.found.place.handles.contains(handle))
        });
        for (lister, found) in listers.take(MAX_LISTERS) {
            let reading =
                lister.step.with_input(found.template(&lister.required_part(&found.outcome.input, None)));
            let Ok(Some(read)) = VerifyError::unless_fatal(self.runner.take(&reading, Observing::Off).await)?
            else {
                continue;
            };
            let mut sightings = ids::in_reply(&read.reply.output, Some((text, &having)), &self.field_names);
            sightings.retain(|sighting| sighting.value != text);
            if let Some(sighting) = sightings.first() {
                return Ok(vec![self.handle(sighting, step, made, Some((found.place.clone(), reading)))]);
            }
        }
        Ok(Vec::new())
    }

    /// Some apps have no ids, and their tools take the name that a record was given.
    fn by_name(&self, call: &Outcome, step: &Step, made: &Made, text: &str) -> Option<Handle> {
        let label = made.label.as_ref()?;
        let key = label.path.rsplit('/').next()?;
        (has_added(call) || intent::adds(&call.tool)).then(|| Handle {
            name: label.name.clone(),
            key: key.into(),
            context: words(&step.tool),
            value: text.into(),
            aliases: Vec::new(),
            converted: None,
            calls: vec![(self.found.place.clone(), step.clone())],
            made: Some(made.clone()),
        })
    }

    /// Keeps the handle if its steps give another id the second time: with the control's own label, or else a new one.
    async fn adopt(&mut self, mut handle: Handle, input: &Value) -> Result<bool, VerifyError> {
        let is_picked_by_label = handle
            .calls
            .iter()
            .flat_map(|(_, step)| step.capture.values())
            .any(|capture| capture.pick().having.is_some());
        let usual = handle
            .label()
            .filter(|_| !handle.is_by_name() && !is_picked_by_label)
            .and_then(|label| input.pointer(&label.path));
        // The usual label must be taken twice, since the control may have been sent on another page.
        for (usual, times) in usual.map(|usual| (Some(usual.clone()), 2)).into_iter().chain([(None, 1)]) {
            if let Some(label) = handle.made.as_mut().and_then(|made| made.label.as_mut()) {
                label.usual = usual;
            }
            self.model.handles.push(handle.clone());
            let mut ids = vec![handle.value.clone()];
            for _ in 0..times {
                ids.extend(VerifyError::unless_fatal(self.make_latest().await)?.ok().flatten());
                ids.dedup();
            }
            if ids.len() > times {
                return Ok(true);
            }
            self.model.handles.pop();
        }
        Ok(false)
    }

    /// Takes the steps of the latest handle on the page as it is, and gives what they capture.
    async fn make_latest(&mut self) -> Result<Option<Value>, VerifyError> {
        let latest = self.model.handles.len() - 1;
        let mut journey = Journey::new(self.model, false);
        let own = journey.obtain(latest, None);
        self.runner.ready(&journey.steps[..own], Some(&self.subject.tool.name), Need::Any).await?;
        for step in &journey.steps[own..] {
            if self.runner.take(step, Observing::Requests).await?.is_some_and(|call| !call.passed()) {
                return Ok(None);
            }
        }
        Ok(self.runner.captures().get(&self.model.handles[latest].name).cloned())
    }
}
