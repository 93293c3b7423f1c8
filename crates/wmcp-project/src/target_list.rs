//! The targets of an audit: those that are named, listed in a file or found in a sitemap.

use std::path::Path;

use indexmap::IndexSet;
use wmcp_schema::regex;
use wmcp_types::AuditReport;

use crate::error::ProjectError;
use crate::setup::{DEFAULT_TIMEOUT, Setup};
use crate::{files, sitemap, target};

pub struct TargetList {
    /// Never empty.
    pub all: IndexSet<String>,
    /// Those from this place on are named by a sitemap alone.
    named: usize,
}

impl TargetList {
    /// With nothing named, the targets are those of `wmcp.toml`.
    pub async fn gather(
        names: &[String],
        file: Option<&Path>,
        sitemap: Option<&str>,
        setup: &Setup,
    ) -> Result<Self, ProjectError> {
        let mut all: IndexSet<String> = names.iter().cloned().collect();
        if let Some(path) = file {
            for line in files::read_text(path)?.lines() {
                let name = regex!(r"^\s*#|\s#(\s|$)").split(line).next().unwrap_or_default().trim();
                if !name.is_empty() {
                    all.insert(target::beside(path, name));
                }
            }
        }
        let named = all.len();
        if let Some(name) = sitemap {
            let options = setup.options();
            let deadline = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
            all.extend(sitemap::pages(name, &setup.headers, options.browser.offline, deadline).await?);
        }
        if !all.is_empty() {
            return Ok(Self { all, named });
        }
        if let Some(path) = file {
            return Err(ProjectError::NoTargetIn(files::name_of(path)));
        }
        all.extend(setup.config.targets.iter().cloned());
        if all.is_empty() { Err(ProjectError::NoTarget) } else { Ok(Self { named: all.len(), all }) }
    }

    /// A page that only a sitemap names need not have tools.
    pub fn excuse_pages_without_tools(&self, report: &mut AuditReport) {
        for page in &mut report.targets {
            let is_optional = self.all.get_index_of(&page.target).is_some_and(|place| place >= self.named);
            let mut codes = page.diagnosis.iter().map(|cause| cause.code.as_str());
            if is_optional && codes.all(|code| matches!(code, "nothing-registered" | "not-html")) {
                page.diagnosis.clear();
            }
        }
    }
}
