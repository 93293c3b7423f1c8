//! How a call with one field changed differs from the call itself, in what it did and in what it said.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use wmcp_types::json::{leaves, plain};

use super::case::{Case, Question};
use crate::claim::own_words;
use crate::outcome::Outcome;
use crate::state::{Edit, fields};

/// A longer text is no record's name.
const NAME_LENGTH: usize = 60;
/// How deep in a reply its own flags lie. Those below belong to records.
const FLAG_DEPTH: usize = 1;

/// Each value that a call wrote, and each record that it wrote to, by place.
pub(super) type Imprint = HashSet<(String, String)>;

impl Case {
    /// Without the places that differ between two runs of one call, as fresh ids do.
    pub(super) fn imprint(&self, call: &Outcome) -> Imprint {
        self.steady_imprint(call, |_| true)
    }

    /// The same without what changed in memory and is tied to nothing.
    pub(super) fn plain_imprint(&self, call: &Outcome) -> Imprint {
        self.steady_imprint(call, |edit| !edit.is_obscure())
    }

    fn steady_imprint(&self, call: &Outcome, counts: fn(&&Edit) -> bool) -> Imprint {
        let whole = |call: &Outcome| whole_imprint(self.acts_among(&call.edits).into_iter().filter(counts));
        let (own, replayed) = (whole(self.first()), whole(self.twin()));
        let is_read = |place: &str| own.iter().any(|(known, _)| known == place);
        let unsteady: HashSet<&String> =
            replayed.difference(&own).map(|(place, _)| place).filter(|place| is_read(place)).collect();
        whole(call).into_iter().filter(|(place, _)| !unsteady.contains(place)).collect()
    }

    /// The first call as it went on a twin, with whose trials it is compared.
    pub(super) fn twin(&self) -> &Outcome {
        self.known(&Question::Replay).and_then(<[Outcome]>::first).unwrap_or(self.first())
    }

    /// Whether the reply has a word or a flag that the reply of `other` lacks, as one does that owns up to something.
    pub(super) fn says_more_than(&self, other: &Outcome) -> bool {
        let inputs = Value::Array(vec![self.first().input.clone(), other.input.clone()]);
        let [own, replayed, theirs] = [self.first(), self.twin(), other].map(|call| wording(call, &inputs));
        let mut extra = own.intersection(&replayed).filter(|word| !theirs.contains(*word)).peekable();
        if extra.peek().is_none() {
            return false;
        }
        // A reply may name records, and the other call has named others.
        let held = self.roots().filter_map(|root| root.before.as_ref()).flat_map(leaves);
        // To give back what was stored in a field's place is not to say that the field was replaced.
        let given = fields(&self.first().input);
        let stored = self.first().state_changes().filter(|edit| edit.is_data()).flat_map(Edit::scalars);
        let held = held.chain(stored.filter(|(key, _)| given.iter().any(|field| field.name == *key)));
        let names = held.filter_map(|(_, value)| value.as_str()).filter(|text| text.len() <= NAME_LENGTH);
        let named: BTreeSet<String> = names.flat_map(|name| own_words(name, &Value::Null)).collect();
        extra.any(|word| !named.contains(word))
    }
}

fn whole_imprint<'e>(edits: impl Iterator<Item = &'e Edit>) -> Imprint {
    let mut imprint = Imprint::new();
    for edit in edits {
        let place = format!("{} {}", edit.source.as_str(), edit.place);
        imprint.insert((place.clone(), format!("{:?} {}", edit.kind(), Edit::pointer(&edit.steps))));
        for (number, (key, value)) in edit.scalars().into_iter().enumerate() {
            // A list that was put in another order has the same values.
            let key =
                if edit.is_data() && !edit.value().is_array() { key.into() } else { number.to_string() };
            imprint.insert((format!("{place} {key}"), plain(value)));
        }
    }
    imprint
}

fn wording(call: &Outcome, inputs: &Value) -> BTreeSet<String> {
    let mut wording = BTreeSet::new();
    for part in call.reply_parts() {
        for (key, value) in leaves(&part).into_iter().filter(|(_, value)| value.is_string()) {
            wording.extend(own_words(&format!("{key} {}", plain(value)), inputs));
        }
        for (key, value) in part.as_object().into_iter().flatten() {
            let is_flag = wmcp_types::json::depth(value) < FLAG_DEPTH
                && (value.is_boolean() || value.is_null() || *value == 0);
            let is_input = call.input.get(key).is_some();
            wording.insert(if is_flag && !is_input { format!("{key}={value}") } else { format!("{key}:") });
        }
    }
    wording
}
