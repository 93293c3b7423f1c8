//! Where the answers of a batch come from: models, or their recordings.

use std::path::Path;

use indexmap::IndexSet;
use wmcp_verify::scenario::Stop;

use crate::model::{Cast, Model, ModelError, Provider, Recording, Session, Shelf};
use crate::models::Models;

pub struct Answers {
    /// Of the models that play the agent.
    pub(super) labels: Vec<String>,
    source: Source,
}

enum Source {
    Live { agents: Vec<Model>, user: Option<Box<Model>>, judge: Option<Box<Model>> },
    Recorded { shelf: Shelf, folder: String },
}

impl Answers {
    /// With no name, the default model is the agent. The user is the agent's model unless named, and the
    /// judge the first agent's.
    pub fn live(
        models: &Models,
        names: &[String],
        user: Option<&str>,
        judge: Option<&str>,
    ) -> Result<Self, ModelError> {
        let mut agents = names.iter().map(|name| models.open(Some(name))).collect::<Result<Vec<_>, _>>()?;
        if agents.is_empty() {
            agents.push(models.open(None)?);
        }
        let mut labels = IndexSet::new();
        agents.retain(|agent| labels.insert(agent.label()));
        let open = |name: Option<&str>| name.map(|name| models.open(Some(name)).map(Box::new)).transpose();
        let source = Source::Live { agents, user: open(user)?, judge: open(judge)? };
        Ok(Self { labels: labels.into_iter().collect(), source })
    }

    /// With no name, every model that was recorded.
    pub fn recorded(folder: &Path, names: &[String]) -> Result<Self, ModelError> {
        let shelf = Shelf::open(folder)?;
        let is_named = |label: &str, name: &String| {
            label == name || Provider::split(label).is_some_and(|(_, model)| model == name)
        };
        let mut labels = shelf.models();
        if let Some(name) = names.iter().find(|name| !labels.iter().any(|label| is_named(label, name))) {
            let problem = format!("it has no answers of {name}. It has those of {}", labels.join(", "));
            return Err(ModelError::Setting { name: "--replay".into(), problem });
        }
        labels.retain(|label| names.is_empty() || names.iter().any(|name| is_named(label, name)));
        Ok(Self { labels, source: Source::Recorded { shelf, folder: folder.display().to_string() } })
    }

    /// The folder of the recordings, if they answer.
    pub(super) fn replayed(&self) -> Option<String> {
        match &self.source {
            Source::Recorded { folder, .. } => Some(folder.clone()),
            Source::Live { .. } => None,
        }
    }

    /// How often a case is run where the user does not say.
    pub(super) fn default_runs(&self, key: &str, label: &str) -> usize {
        match &self.source {
            Source::Recorded { shelf, .. } => shelf.runs(key, label).max(1),
            Source::Live { .. } => 1,
        }
    }

    /// `model` is a place in `labels`.
    pub(super) fn session(&self, model: usize, blank: &Recording) -> Result<Session<'_>, Stop> {
        match &self.source {
            Source::Recorded { shelf, .. } => {
                let found = shelf.find(blank).map_err(|error| Stop::error(error.to_string()))?;
                Ok(Session::new(None, found))
            }
            Source::Live { agents, user, judge } => {
                let agent = &agents[model];
                let user = user.as_deref().unwrap_or(agent);
                let judge = judge.as_deref().unwrap_or(&agents[0]);
                Ok(Session::new(Some(Cast { agent, user, judge }), blank.clone()))
            }
        }
    }
}
