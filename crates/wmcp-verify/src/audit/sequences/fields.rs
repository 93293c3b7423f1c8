//! Gives each field of a tool one value after another, and reads where they land.

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::rules::{false_success, wrong_effect};
use wmcp_judge::sequence::{
    FieldFate, FieldTrial, FieldTrials, Landing, Miss, Record, Ruling, Spot, idle_members,
};
use wmcp_schema::Spread;
use wmcp_schema::edges::{fields, with_value};
use wmcp_types::json::{plain, split_pointer};
use wmcp_types::text::contains_word;
use wmcp_types::{Code, Finding, Mode, Severity};

use super::Bench;
use super::script::Op;
use super::study::Landed;
use super::views::View;
use crate::audit::exercise::check;
use crate::audit::replays::ToolReplays;
use crate::error::VerifyError;

const MAX_FIELDS: usize = 10;
/// How many other inputs are tried before a field is said to be ignored.
const MAX_COMPANIES: usize = 6;

struct Field {
    path: String,
    name: String,
    spread: Spread,
    /// The control, without the optional fields that the tool can do without.
    input: Value,
}

impl Field {
    fn with(&self, value: &Value) -> Value {
        with_value(&self.input, &self.path, value.clone()).unwrap_or_default()
    }

    /// The first member comes again, since the record may have had it from the start.
    fn values(&self) -> Vec<Value> {
        let Spread { members, ordinary, limits, .. } = &self.spread;
        members
            .iter()
            .chain(members.first().filter(|_| members.len() > 1))
            .chain(ordinary)
            .chain(limits)
            .cloned()
            .collect()
    }

    fn trials(&self, trials: Vec<FieldTrial>) -> FieldTrials<'_> {
        FieldTrials { name: &self.name, members: &self.spread.members, limits: &self.spread.limits, trials }
    }
}

impl Bench<'_, '_> {
    pub(super) async fn follow_fields(&mut self, index: usize) -> Result<(), VerifyError> {
        let mut ignored = Vec::new();
        let all = self.fields_of(index);
        for field in &all {
            let view = self.work[index].study.views.first().cloned();
            if view.is_none() && field.spread.members.is_empty() {
                self.note_unseen(index, field);
                continue;
            }
            let inputs: Vec<Value> = field.values().iter().map(|value| field.with(value)).collect();
            let (calls, trials) = self.sweep(index, field, &inputs).await?;
            let rejected = calls
                .iter()
                .zip(&inputs)
                .find_map(|(call, input)| Some((false_success::of_rejection(call, &field.path)?, input)));
            let is_rejected = rejected.is_some();
            if let Some((fault, input)) = rejected {
                self.rule(
                    index,
                    &false_success::RULE,
                    Ruling::Broken((fault, vec![self.write(index, input)])),
                )
                .await?;
            }
            let trials = field.trials(trials);
            match (trials.fate(), view) {
                (FieldFate::Lands(landing, misses), Some(view)) => {
                    self.judge_landing(index, field, &trials, landing, misses, &view).await?
                }
                (FieldFate::Ignored(miss), Some(view)) => ignored.push((field, trials, miss, view)),
                _ if is_rejected => {}
                _ => self.judge_without_reader(index, field, &calls).await?,
            }
        }
        for (field, trials, miss, view) in ignored {
            self.judge_ignored(index, field, &all, &trials, miss, &view).await?;
        }
        Ok(())
    }

    /// The values of its control, but for ids and keys.
    fn fields_of(&mut self, index: usize) -> Vec<Field> {
        let (subject, study) = (&self.subjects[index], &mut self.work[index].study);
        let clues = self.model.clues_on(subject.route);
        let Some((found, maker)) = subject.control.as_ref().zip(subject.maker(&clues, self.options.seed))
        else {
            return Vec::new();
        };
        let made = study.topic.handle.filter(|_| study.topic.is_made);
        let label = made.and_then(|handle| self.model.handles[handle].label());
        let control = &found.outcome.input;
        let mut all = Vec::new();
        for (path, _) in
            fields(control).into_iter().filter(|(_, value)| !value.is_object() && !value.is_array())
        {
            let name = split_pointer(path.trim_end_matches("/0")).unwrap_or_default().1;
            let is_seed = study.topic.path.as_ref() == Some(&path);
            let is_id = is_seed || found.references.iter().any(|reference| reference.path == path);
            if is_id
                || label.is_some_and(|label| label.path == path)
                || wmcp_judge::rules::is_idempotency_key(&name)
            {
                continue;
            }
            let mut input = subject.required_part(control, Some(&path));
            if let Some((key, id)) =
                study.topic.path.as_ref().and_then(|path| Some((&path[1..], control.get(&path[1..])?)))
            {
                input[key] = id.clone();
            }
            let field = Field { spread: maker.spread(&input, &path), path, name, input };
            if field.spread.members_left > 0 {
                let reason =
                    format!("{} more members of {} were not tried", field.spread.members_left, field.path);
                study.note(&false_success::RULE, Ruling::Unmeasured(reason));
            }
            all.extend((field.values().len() > 1).then_some(field));
        }
        if all.len() > MAX_FIELDS {
            study.note(
                &wrong_effect::RULE,
                Ruling::Unmeasured(format!("only its first {MAX_FIELDS} fields were followed")),
            );
        }
        all.truncate(MAX_FIELDS);
        all
    }

    /// Makes one call after another on one record, and reads it after each. Gives the calls, and those that were read.
    async fn sweep(
        &mut self,
        index: usize,
        field: &Field,
        inputs: &[Value],
    ) -> Result<(Vec<Outcome>, Vec<FieldTrial>), VerifyError> {
        let study = &self.work[index].study;
        let (view, topic) = (study.views.first().cloned(), study.topic.clone());
        let read = || view.iter().map(|view| view.read.clone());
        // A member may do its work where the reader does not look.
        let is_observed = view.is_none()
            || (!field.spread.members.is_empty()
                && study.sample.as_ref().is_none_or(|(before, after)| before.as_ref() == Some(after)));
        let write = |input| Op { is_observed, ..self.write(index, input) };
        let writes = inputs.iter().flat_map(|input| [write(input)].into_iter().chain(read()));
        let script: Vec<Op> = read().filter(|_| !topic.is_made).chain(writes).collect();
        let mut played = self.play(&script).await?.into_iter();
        let Some(view) = view else { return Ok((played.map(|played| played.call).collect(), Vec::new())) };
        let record_in = |played| view.sight(&topic, &played).record().cloned();
        let mut before = if topic.is_made { None } else { played.next().and_then(record_in) };
        let (mut calls, mut trials) = (Vec::new(), Vec::new());
        for (input, (write, read)) in
            inputs.iter().zip(std::iter::from_fn(|| played.next().zip(played.next())))
        {
            let after = record_in(read).filter(|_| write.call.is_accepted());
            if let Some((after, value)) = after.clone().zip(input.pointer(&field.path)) {
                trials.push(FieldTrial {
                    value: value.clone(),
                    call: write.call.clone(),
                    before: before.clone(),
                    after,
                });
            }
            before = after.or(before.filter(|_| !write.call.is_accepted()));
            calls.push(write.call);
        }
        Ok((calls, trials))
    }

    fn note_unseen(&mut self, index: usize, field: &Field) {
        let reason = format!(
            "no reading tool shows what becomes of {}; `wmcp check` reads the page itself",
            field.path
        );
        self.work[index].study.note(&wrong_effect::RULE, Ruling::Unmeasured(reason));
    }

    async fn judge_landing(
        &mut self,
        index: usize,
        field: &Field,
        trials: &FieldTrials<'_>,
        landing: Landing,
        misses: Vec<Miss>,
        view: &View,
    ) -> Result<(), VerifyError> {
        let topic = self.work[index].study.topic.clone();
        let mut is_sound = true;
        for mut miss in misses {
            let trial = &trials.trials[miss.trial];
            let has_fault = [&wrong_effect::RULE, &false_success::RULE]
                .iter()
                .any(|rule| self.work[index].study.has_finding(rule.id, Some(&field.path)));
            let is_cut_by_list = trial.value.is_string()
                && !miss.is_ignored
                && field.spread.members.is_empty()
                && view.asking != super::views::Asking::ById;
            if has_fault || is_cut_by_list || !trial.after.can_be_named() {
                is_sound = false;
                continue;
            }
            if !field.spread.members.is_empty() && !landing.accumulates && landing.values.len() > 1 {
                let Some(is_ignored) = self.is_member_ignored(index, field, &trial.value, &landing).await?
                else {
                    continue;
                };
                (miss.is_ignored, miss.is_idle) = (is_ignored, miss.is_idle && is_ignored);
            }
            miss.is_idle &= !topic.is_made;
            let earlier = landing
                .values
                .iter()
                .rfind(|earlier| **earlier != trial.value)
                .filter(|_| miss.is_ignored && !topic.is_made);
            let earlier = earlier.map(|earlier| self.write(index, &field.with(earlier)).optional());
            let script = earlier
                .into_iter()
                .chain([self.write(index, &field.with(&trial.value)), view.read.clone()])
                .collect();
            let fault = wrong_effect::of_miss(trial, &miss, &field.path, view.reader(), &topic.id);
            self.rule(index, fault.rule, Ruling::Broken((fault, script))).await?;
        }
        let study = &mut self.work[index].study;
        let ruling = |what: &str| match is_sound {
            true => Ruling::Holds(format!("{} shows {what} {}", view.reader(), field.path)),
            false => Ruling::Unmeasured(format!(
                "{} does not show every value of {} as it was given",
                view.reader(),
                field.path
            )),
        };
        study.note(&wrong_effect::RULE, ruling("the values of"));
        if !field.spread.members.is_empty() {
            study.note(&false_success::RULE, ruling("each accepted member of"));
        }
        if let Some(trial) = trials.trials.iter().find(|trial| trial.after.has(&landing.place, &trial.value))
        {
            study.landings.push(Landed {
                path: field.path.clone(),
                landing,
                input: field.input.clone(),
                call: trial.call.clone(),
            });
        }
        Ok(())
    }

    /// From two other members: true if `member` leaves each as it is, and false if it always gives the same other one.
    /// `None` if it does neither, as `toggle` does, or if the tool's definition explains it, as with `auto`.
    async fn is_member_ignored(
        &mut self,
        index: usize,
        field: &Field,
        member: &Value,
        landing: &Landing,
    ) -> Result<Option<bool>, VerifyError> {
        let others = &landing.values[..2];
        let inputs = [&others[0], member, &others[1], member].map(|value| field.with(value));
        let (_, trials) = self.sweep(index, field, &inputs).await?;
        let [_, first, _, second] = trials.as_slice() else { return Ok(None) };
        let place = landing.place.as_str();
        let tool = &self.subjects[index].tool;
        let about = tool
            .input_schema
            .iter()
            .flat_map(wmcp_types::json::leaves)
            .filter(|(key, _)| *key == "description");
        let mentions = |value: &Value| {
            let mut texts = about.clone().map(|(_, text)| plain(text)).chain([tool.description.clone()]);
            texts.any(|text| contains_word(&text.to_lowercase(), &plain(value).to_lowercase()))
        };
        let is_explained = mentions(member) && !others.iter().all(mentions);
        Ok(match () {
            () if is_explained => None,
            () if first.after.has(place, &others[0]) && second.after.has(place, &others[1]) => Some(true),
            () => (first.after.at(place) == second.after.at(place) && !first.after.has(place, member))
                .then_some(false),
        })
    }

    /// A record may have a field of that name by chance, and a field may count only beside some value of another.
    async fn judge_ignored(
        &mut self,
        index: usize,
        field: &Field,
        all: &[Field],
        trials: &FieldTrials<'_>,
        mut miss: Miss,
        view: &View,
    ) -> Result<(), VerifyError> {
        let (subject, study) = (&self.subjects[index], &self.work[index].study);
        let (trial, topic) = (&trials.trials[miss.trial], study.topic.clone());
        let parent = |place: &str| split_pointer(place).map(|(parent, _)| parent.to_owned());
        let is_beside =
            |landed: &&Landed| parent(landed.landing.place.trim_end_matches("/*")) == parent(&miss.place);
        let company = study
            .landings
            .iter()
            .filter(is_beside)
            .min_by_key(|landed| Record::is_in_list(&landed.landing.place))
            .cloned();
        let own_reply = Spot::find(
            &trial.call,
            &trial.call.input.pointer(topic.path.as_deref().unwrap_or("/-")).cloned().unwrap_or_default(),
            None,
            false,
        );
        let is_named = !topic.id.is_null()
            && wmcp_types::text::words(&subject.tool.name).contains(&field.name.to_lowercase());
        let is_idle = trials.trials.iter().all(|trial| {
            trial.before.as_ref().is_some_and(|before| trial.after.news_since(before).is_empty())
        });
        let is_editor = topic.is_made || company.is_some() || (is_idle && (is_named || own_reply.is_some()));
        let usual =
            company.as_ref().map(|landed| &landed.call).or(study.call.as_ref().filter(|_| topic.is_made));
        let owns_up = usual.is_some_and(|usual| trials.owns_up(trial, usual))
            || wmcp_judge::sequence::admits(&trial.call, &field.name);
        if !is_editor || owns_up || !trial.after.can_be_named() {
            self.note_unseen(index, field);
            return Ok(());
        }
        let control = subject.control.as_ref().map(|found| found.outcome.input.clone()).unwrap_or_default();
        let fullest = with_value(&control, &field.path, trial.value.clone()).unwrap_or_default();
        let others = all.iter().filter(|other| other.path != field.path);
        let companies = others.flat_map(|other| {
            other.spread.members.iter().filter_map(|member| with_value(&fullest, &other.path, member.clone()))
        });
        let inputs: Vec<Value> = [fullest.clone()].into_iter().chain(companies).take(MAX_COMPANIES).collect();
        let (_, tried) = self.sweep(index, field, &inputs).await?;
        let has_moved = |other: &FieldTrial| {
            other.after.has(&miss.place, &trial.value)
                || (!trial.after.is_text() && other.after.at(&miss.place) != trial.after.at(&miss.place))
        };
        if tried.iter().any(has_moved) {
            self.work[index].study.note(
                &wrong_effect::RULE,
                Ruling::Holds(format!("{} counts beside some other values", field.path)),
            );
            return Ok(());
        }
        let mut input = field.with(&trial.value);
        if let Some(Landed { path, landing, input: own, .. }) = &company {
            let own = with_value(own, path, landing.values[0].clone()).unwrap_or_default();
            let key = path.split('/').nth(1).unwrap_or_default();
            if let Some(value) = own.get(key).filter(|_| !field.path[1..].starts_with(key)) {
                input[key] = value.clone();
            }
        }
        miss.is_idle = company.is_none() && !topic.is_made;
        let fault = wrong_effect::of_miss(trial, &miss, &field.path, view.reader(), &topic.id);
        self.rule(
            index,
            fault.rule,
            Ruling::Broken((fault, vec![self.write(index, &input), view.read.clone()])),
        )
        .await
    }

    /// A member that seems to do nothing while others act gets a whole check, which reads every source of the page.
    async fn judge_without_reader(
        &mut self,
        index: usize,
        field: &Field,
        calls: &[Outcome],
    ) -> Result<(), VerifyError> {
        self.note_unseen(index, field);
        let (subject, members) = (&self.subjects[index], &field.spread.members);
        let Some(found) = subject.control.as_ref().filter(|_| !members.is_empty()) else { return Ok(()) };
        let ruling = match idle_members(calls, &field.path) {
            None => Ruling::Unmeasured(format!("no member of {} was seen to act", field.path)),
            Some(idle) if idle.is_empty() => {
                Ruling::Holds(format!("each accepted member of {} acts", field.path))
            }
            Some(idle) => {
                for member in idle.iter().take(2) {
                    let (case, verdict) =
                        check(self.runner, subject.calling(found), &field.with(member), Mode::Once).await?;
                    if verdict.code() == Code::FalseSuccess {
                        let replays = ToolReplays { subject, target: self.target };
                        let exercised = wmcp_judge::rules::Exercised {
                            tool: &subject.tool,
                            target: &self.target.name,
                            has_setup: false,
                            replays: &replays,
                        };
                        let message = format!("with {member} as {}, {}", field.path, verdict.reason());
                        let finding = exercised
                            .checked_finding(&false_success::RULE, &case.calls, message)
                            .at(&field.path);
                        self.work[index].study.raise(Finding { severity: Severity::Warning, ..finding });
                        return Ok(());
                    }
                }
                Ruling::Unmeasured(format!(
                    "{} as {} was not seen to act, and may have had nothing to change",
                    idle[0], field.path
                ))
            }
        };
        self.work[index].study.note(&false_success::RULE, ruling);
        Ok(())
    }
}
