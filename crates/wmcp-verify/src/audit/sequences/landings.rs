//! Decides whether a value that did not land where the field's others do is a fault, with more calls where needed.

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::rules::{false_success, wrong_effect};
use wmcp_judge::sequence::{FieldTrial, FieldTrials, Landing, Miss, Record, Ruling, Spot, idle_members};
use wmcp_schema::edges::with_value;
use wmcp_types::json::{plain, split_pointer};
use wmcp_types::text::contains_word;
use wmcp_types::{Code, Finding, Mode, Severity};

use super::Bench;
use super::fields::Field;
use super::study::Landed;
use super::views::View;
use crate::audit::exercise::check;
use crate::audit::replays::ToolReplays;
use crate::error::VerifyError;

/// How many other inputs are tried before a field is said to be ignored.
const MAX_COMPANIES: usize = 6;

impl Bench<'_, '_> {
    pub(super) fn note_unseen(&mut self, index: usize, field: &Field) {
        let reason = format!(
            "no reading tool shows what becomes of {}; `wmcp check` reads the page itself",
            field.path
        );
        self.work[index].study.note(&wrong_effect::RULE, Ruling::Unmeasured(reason));
    }

    pub(super) async fn judge_landing(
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
    pub(super) async fn judge_ignored(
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
    pub(super) async fn judge_without_reader(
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
