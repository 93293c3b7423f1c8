//! The pages that a sitemap lists.

use std::path::Path;
use std::time::Duration;

use indexmap::IndexSet;
use url::{Position, Url};
use wmcp_types::net::is_loopback;
use wmcp_verify::http::{body_within, client_for};

use crate::error::CliError;
use crate::files;
use crate::target::Target;

/// The protocol's own limits for one file.
const MAX_PAGES: usize = 50_000;
const MAX_BYTES: usize = 50 << 20;
const MAX_FILES: usize = 100;
const DEADLINE: Duration = Duration::from_secs(30);

fn unusable(name: &str, problem: impl ToString) -> CliError {
    CliError::malformed(
        wmcp_types::net::without_query(name),
        problem,
        "A sitemap is XML with <urlset> or <sitemapindex>, not compressed",
    )
}

/// Whether it is an index of other sitemaps, and its addresses.
fn parse(name: &str, text: &str) -> Result<(bool, Vec<Url>), CliError> {
    let document = roxmltree::Document::parse(text.trim_start()).map_err(|error| unusable(name, error))?;
    let entries = document
        .root_element()
        .children()
        .flat_map(|entry| entry.children())
        .filter(|field| field.tag_name().name() == "loc");
    let url = |text: &str| {
        Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| unusable(name, format!("`{text}` is no http or https URL")))
    };
    let urls =
        entries.map(|field| url(field.text().unwrap_or_default().trim())).collect::<Result<Vec<_>, _>>()?;
    if urls.is_empty() {
        return Err(unusable(name, "it lists nothing"));
    }
    Ok((document.root_element().tag_name().name() == "sitemapindex", urls))
}

/// A sitemap from a server stands for that server's pages, whatever hosts it names. One in a file is taken at its word.
pub async fn pages(name: &str, headers: &[(String, String)], offline: bool) -> Result<Vec<String>, CliError> {
    if Path::new(name).exists() {
        let (is_index, urls) = parse(name, &files::read_text(Path::new(name))?)?;
        return if is_index {
            Err(unusable(name, "it is an index, which must be named by its URL"))
        } else {
            Ok(urls.into_iter().map(String::from).collect())
        };
    }
    let first = Target::remote(name).map_err(|problem| unusable(name, problem))?.url;
    if offline && !is_loopback(first.as_str()) {
        return Err(CliError::malformed(
            "--sitemap",
            "it is not on loopback, and wmcp is offline",
            "Save it as a file",
        ));
    }
    let origin = first.origin().ascii_serialization();
    let (mut sitemaps, mut pages, mut done) = (IndexSet::from([first.to_string()]), IndexSet::new(), 0);
    while let Some(address) = sitemaps.get_index(done) {
        let (is_index, urls) = parse(address, &fetch(address, headers).await?)?;
        if is_index { &mut sitemaps } else { &mut pages }
            .extend(urls.iter().map(|url| format!("{origin}{}", &url[Position::BeforePath..])));
        if sitemaps.len() > MAX_FILES || pages.len() > MAX_PAGES {
            return Err(CliError::malformed(
                "--sitemap",
                format!("it has more than {MAX_FILES} files or {MAX_PAGES} pages"),
                "Name one of its files",
            ));
        }
        done += 1;
    }
    Ok(pages.into_iter().collect())
}

async fn fetch(address: &str, headers: &[(String, String)]) -> Result<String, CliError> {
    let failed = |error: reqwest::Error| {
        CliError::malformed(
            wmcp_types::net::without_query(address),
            error.without_url(),
            "Check the sitemap's address",
        )
    };
    let client =
        client_for(address, DEADLINE).redirect(reqwest::redirect::Policy::none()).build().map_err(failed)?;
    let request =
        headers.iter().fold(client.get(address), |request, (name, value)| request.header(name, value));
    let response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    if response.status().is_redirection() {
        return Err(CliError::malformed(
            wmcp_types::net::without_query(address),
            "it redirects",
            "Name the address that it leads to",
        ));
    }
    let too_large = || unusable(address, format!("it is larger than {} MiB", MAX_BYTES >> 20));
    Ok(wmcp_types::text::decode(
        &body_within(response, MAX_BYTES).await.map_err(failed)?.ok_or_else(too_large)?,
    ))
}
