//! Writes a report in one of its formats.

use serde_json::json;

use crate::digest::Digest;
use crate::report::{Format, Project, Report};

impl Report {
    pub fn render(&self, format: Format, project: &dyn Project) -> String {
        let digest = || Digest::of(self, project);
        match format {
            Format::Json => crate::json(&json!(self)) + "\n",
            Format::Junit => crate::junit::render(&digest()),
            Format::Sarif => crate::json(&crate::sarif::render(&digest(), project)) + "\n",
            Format::Markdown => crate::markdown::render(&digest()),
            Format::Html => crate::html::render(&digest()),
        }
    }
}
