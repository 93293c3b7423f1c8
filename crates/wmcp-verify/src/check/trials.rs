//! The trials that answer one question of the judge.

use wmcp_judge::check::proved_readers;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::Recording;
use wmcp_judge::state::Edit;
use wmcp_types::Step;

use crate::trial::Site;

#[derive(Default)]
pub(super) struct Trials {
    pub outcomes: Vec<Outcome>,
    /// Their recordings, if the site has a tape.
    pub taped: Vec<Recording>,
}

impl Trials {
    pub fn add(&mut self, site: &Site<'_>, recording: Recording) -> &Outcome {
        self.taped.extend(site.has_tape().then(|| recording.clone()));
        self.outcomes.push(Outcome::of(recording, site.context(None)));
        &self.outcomes[self.outcomes.len() - 1]
    }

    pub fn drop_last(&mut self) {
        self.outcomes.pop();
        self.taped.pop();
    }

    /// The calls that were shown only to read.
    pub fn proved_readers(&self) -> Vec<Step> {
        let proved = proved_readers(&self.outcomes).into_iter();
        proved.map(|trial| Step::new(&trial.tool.name, trial.input.clone())).collect()
    }

    /// Whether all were refused, so that their twin will do for the next.
    pub fn left_page_untouched(&self) -> bool {
        let is_untouched = |trial: &Outcome| {
            trial.is_refusal()
                && trial.reply.navigation.is_none()
                && trial.state_changes().all(Edit::is_tally)
        };
        !self.outcomes.is_empty() && self.outcomes.iter().all(is_untouched)
    }
}
