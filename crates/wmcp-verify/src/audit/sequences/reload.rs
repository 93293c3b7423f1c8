//! Whether a reload keeps a write, in an app that keeps its others.

use wmcp_judge::rules::lost_update::has_all;
use wmcp_judge::rules::not_persisted::{self, Reloaded};
use wmcp_judge::sequence::Ruling;
use wmcp_schema::edges::with_value;

use super::Bench;
use super::script::Op;
use crate::error::VerifyError;

impl Bench<'_, '_> {
    pub(super) async fn reload(&mut self, index: usize) -> Result<(), VerifyError> {
        let study = &self.work[index].study;
        let (Some(found), Some(view)) = (&self.subjects[index].control, study.views.first().cloned()) else {
            return Ok(());
        };
        let topic = study.topic.clone();
        let has_written =
            |index: usize| self.work[index].study.call.as_ref().is_some_and(|call| call.wrote());
        let made = topic.handle.and_then(|handle| self.model.handles[handle].made.as_ref());
        // The app as a whole has filters and selections beside its records, which nobody expects to be kept.
        let partners = self
            .partners(index)
            .into_iter()
            .filter(|other| made.is_none() && !topic.id.is_null() && has_written(*other));
        let partner = partners.filter_map(|other| self.changes(other, "first").into_iter().next()).next();
        if !has_written(index) && !made.is_some_and(|made| made.is_kept) && partner.is_none() {
            return Ok(());
        }
        if !self.runner.can_afford_load() && has_written(index) {
            let reason =
                "the page loads too slowly for a reload after each tool; --tool audits one alone".into();
            return self.rule(index, &not_persisted::RULE, Ruling::Unmeasured(reason)).await;
        }
        // Every field gets a value that the record does not start with.
        let fresh = study.sample.as_ref().and_then(|(before, _)| before.as_ref());
        let mut input = found.outcome.input.clone();
        for landed in &study.landings {
            let is_new = |value: &&serde_json::Value| {
                fresh.is_none_or(|fresh| !fresh.has(&landed.landing.place, value))
            };
            let changed = landed
                .landing
                .values
                .iter()
                .find(is_new)
                .and_then(|value| with_value(&input, &landed.path, value.clone()));
            input = changed.unwrap_or(input);
        }
        let (write, reread) = (self.write(index, &input), Op { reloads: true, ..view.read.clone() });
        let before = (!topic.is_made).then(|| view.read.clone());
        let earlier = partner.iter().map(|partner| partner.op.clone());
        let script: Vec<Op> =
            earlier.chain(before).chain([write.clone(), view.read.clone(), reread.clone()]).collect();
        let played = self.play(&script).await?;
        let [.., call, after, reloaded] = played.as_slice() else { return Ok(()) };
        if !call.call.is_accepted() {
            return Ok(());
        }
        let before =
            played.iter().rev().nth(3).filter(|_| !topic.is_made).map(|played| view.sight(&topic, played));
        let sights = [after, reloaded].map(|played| view.sight(&topic, played));
        let keeps_partner = partner.zip(sights[1].record()).is_some_and(|(partner, record)| {
            let is_value = matches!(partner.trace, wmcp_judge::rules::lost_update::Trace::Value { .. });
            is_value && has_all(&[partner.trace], None, record, |value| reloaded.captures.fill(value))
        });
        let before = before.as_ref().and_then(|sight| sight.record());
        if (before.is_none() && !topic.is_made)
            || sights[1].record().is_some_and(|record| !record.can_be_named() || record.is_text())
        {
            return self
                .rule(
                    index,
                    &not_persisted::RULE,
                    Ruling::Unmeasured(format!("{} does not show the record's fields", view.reader())),
                )
                .await;
        }
        let seen = Reloaded {
            call: &call.call,
            before,
            after: &sights[0],
            reloaded: &sights[1],
            keeps_other_write: made.is_some() || keeps_partner,
        };
        let ruling =
            not_persisted::judge(&seen, view.reader(), &topic.id).map(|fault| (fault, vec![write, reread]));
        self.rule(index, &not_persisted::RULE, ruling).await
    }
}
