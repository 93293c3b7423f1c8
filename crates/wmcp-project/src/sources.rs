//! Where a tool was written: through source maps, or in the document that has its form.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use sourcemap::{DecodedMap, locate_sourcemap_reference_slice};
use url::Url;
use wmcp_http::{body_within, client_for};
use wmcp_types::net::{is_loopback, without_query};
use wmcp_types::{AuditReport, Source};

use crate::target::Target;

const MAX_BYTES: usize = 64 << 20;
const DEADLINE: Duration = Duration::from_secs(5);

/// A page names the files, so only those of the target's own origin or folder are read.
pub struct Sources<'t> {
    target: &'t Target,
    headers: &'t [(String, String)],
    /// `None` if the target may not be reached.
    client: Option<reqwest::Client>,
    /// By script: its map, and the map's address.
    maps: HashMap<String, Option<(DecodedMap, Url)>>,
}

impl<'t> Sources<'t> {
    pub fn new(target: &'t Target, headers: &'t [(String, String)], offline: bool) -> Self {
        let url = target.url.as_str();
        let builder = (is_loopback(url) || !offline)
            .then(|| client_for(url, DEADLINE).redirect(reqwest::redirect::Policy::none()));
        Self {
            target,
            headers,
            client: builder.and_then(|builder| builder.build().ok()),
            maps: HashMap::new(),
        }
    }

    /// Traces the findings of the latest target.
    pub async fn place_findings(&mut self, report: &mut AuditReport) {
        let Some(page) = report.targets.last_mut() else { return };
        for finding in
            report.findings.iter_mut().filter(|finding| finding.target.as_ref() == Some(&page.target))
        {
            let tool = page.tools.iter().find(|tool| finding.tool.as_ref() == Some(&tool.name));
            let document = tool.map_or(&page.url, |tool| &tool.frame);
            finding.original_source =
                self.original(finding.source.as_ref(), document, finding.tool.as_deref()).await;
        }
    }

    /// `None` if `source` is as good as it gets.
    pub async fn original(
        &mut self,
        source: Option<&Source>,
        document: &str,
        tool: Option<&str>,
    ) -> Option<Source> {
        if let Some(source) = source.filter(|source| source.line.is_some()) {
            return self.mapped(source).await;
        }
        let file = without_query(source.map_or(document, |source| &source.file));
        let html = self.read(&Url::parse(file).ok()?).await.unwrap_or_default();
        let has_form = |line: &str| {
            tool.is_some_and(|name| line.contains("toolname") && wmcp_types::text::contains_word(line, name))
        };
        let line = wmcp_types::text::decode(&html).lines().position(has_form).map(|index| index as u32 + 1);
        let mut found = Some(Source { file: file.into(), line, column: None });
        self.target.localize(&mut found);
        found
    }

    async fn mapped(&mut self, source: &Source) -> Option<Source> {
        if !self.maps.contains_key(&source.file) {
            let map = self.map_of(&source.file).await;
            self.maps.insert(source.file.clone(), map);
        }
        let (map, address) = self.maps[&source.file].as_ref()?;
        let line = source.line?.checked_sub(1)?;
        let token = map
            .lookup_token(line, source.column.unwrap_or(1).saturating_sub(1))
            .filter(|token| token.get_dst_line() == line)?;
        Some(Source {
            file: self.resolved(token.get_source()?, address)?,
            line: Some(token.get_src_line().saturating_add(1)),
            column: Some(token.get_src_col().saturating_add(1)),
        })
    }

    async fn map_of(&self, script: &str) -> Option<(DecodedMap, Url)> {
        let script = Url::parse(script).ok()?;
        let reference = locate_sourcemap_reference_slice(&self.read(&script).await?).ok()??;
        match reference.get_url().split_once(";base64,").filter(|(start, _)| start.starts_with("data:")) {
            Some((_, inline)) => Some((
                sourcemap::decode_data_url(&format!("data:application/json;base64,{inline}")).ok()?,
                script,
            )),
            None => {
                let address = script.join(reference.get_url()).ok()?;
                let text = wmcp_types::text::decode(&self.read(&address).await?);
                Some((sourcemap::decode_slice(text.as_bytes()).ok()?, address))
            }
        }
    }

    /// A map's name for a file, as a path where there is one to give.
    fn resolved(&self, name: &str, map: &Url) -> Option<String> {
        // A bundler's own scheme, as in `webpack://shop/./src/cart.js`.
        if let Some((_, rest)) =
            name.split_once("://").filter(|(scheme, _)| !scheme.starts_with("http") && *scheme != "file")
        {
            return Some(rest.split_once('/').map_or(rest, |(_, path)| path).trim_start_matches("./").into());
        }
        let mut served = Some(Source { file: map.to_string(), line: None, column: None });
        self.target.localize(&mut served);
        match served.filter(|served| served.file != map.as_str() && !name.contains("://")) {
            Some(served) => Some(tidied(&Path::new(&served.file).with_file_name(name)).display().to_string()),
            None => map.join(name).ok().map(|url| {
                url.to_file_path()
                    .ok()
                    .filter(|_| url.scheme() == "file")
                    .map_or(url.to_string(), |path| path.display().to_string())
            }),
        }
    }

    async fn read(&self, url: &Url) -> Option<Vec<u8>> {
        let request =
            self.client.as_ref().filter(|_| url.origin() == self.target.url.origin())?.get(url.clone());
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        body_within(request.send().await.ok()?.error_for_status().ok()?, MAX_BYTES).await.ok()?
    }
}

/// Without `.`, and without each `..` that undoes a folder.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => {
                tidy.pop();
            }
            other => tidy.push(other),
        }
    }
    tidy
}
