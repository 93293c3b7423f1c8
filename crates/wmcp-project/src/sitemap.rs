//! The pages that a sitemap lists.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use flate2::read::GzDecoder;
use indexmap::IndexSet;
use url::{Position, Url};
use wmcp_http::{body_within, client_for};
use wmcp_types::net::is_loopback;
use wmcp_types::text::{clip, decode};

use crate::error::ProjectError;
use crate::files;
use crate::target::Target;

/// The protocol's own limits for one file.
const MAX_PAGES: usize = 50_000;
const MAX_BYTES: usize = 50 << 20;
const MAX_FILES: usize = 100;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

fn unusable(name: &str, problem: impl ToString) -> ProjectError {
    ProjectError::malformed(
        wmcp_types::net::without_query(name),
        problem,
        "A sitemap is XML with <urlset> or <sitemapindex>, or one URL to a line",
    )
}

fn too_large(name: &str) -> ProjectError {
    unusable(name, format!("it is larger than {} MiB", MAX_BYTES >> 20))
}

fn text_of(name: &str, bytes: &[u8]) -> Result<String, ProjectError> {
    if !bytes.starts_with(GZIP_MAGIC) {
        return Ok(decode(bytes));
    }
    let mut unpacked = Vec::new();
    let read = GzDecoder::new(bytes).take(MAX_BYTES as u64 + 1).read_to_end(&mut unpacked);
    if read.map_err(|error| unusable(name, error))? > MAX_BYTES {
        Err(too_large(name))
    } else {
        Ok(decode(&unpacked))
    }
}

/// Whether it is an index of other sitemaps, and its addresses.
fn parse(name: &str, bytes: &[u8]) -> Result<(bool, Vec<Url>), ProjectError> {
    let url = |text: &str| {
        Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| unusable(name, format!("`{}` is no http or https URL", clip(text.trim(), 200))))
    };
    let text = text_of(name, bytes)?;
    let (is_index, urls): (bool, Result<Vec<Url>, _>) = if text.trim_start().starts_with('<') {
        let document =
            roxmltree::Document::parse(text.trim_start()).map_err(|error| unusable(name, error))?;
        let root = document.root_element();
        if !["urlset", "sitemapindex"].contains(&root.tag_name().name()) {
            return Err(unusable(name, format!("its root is <{}>", clip(root.tag_name().name(), 60))));
        }
        let fields = root.children().flat_map(|entry| entry.children());
        let places = fields.filter(|field| field.tag_name().name() == "loc");
        (
            root.tag_name().name() == "sitemapindex",
            places.map(|place| url(place.text().unwrap_or_default())).collect(),
        )
    } else {
        (false, text.lines().filter(|line| !line.trim().is_empty()).map(url).collect())
    };
    Ok((is_index, urls?))
}

/// A sitemap from a server stands for that server's pages, whatever hosts it names. One in a file is taken at its word.
/// Each of its files must have arrived within `deadline`.
pub async fn pages(
    name: &str,
    headers: &[(String, String)],
    offline: bool,
    deadline: Duration,
) -> Result<Vec<String>, ProjectError> {
    let pages = listed(name, headers, offline, deadline).await?;
    if pages.is_empty() {
        Err(unusable(name, "it lists nothing, or only sitemaps that list no page"))
    } else {
        Ok(pages)
    }
}

/// A file of an index may be empty.
async fn listed(
    name: &str,
    headers: &[(String, String)],
    offline: bool,
    deadline: Duration,
) -> Result<Vec<String>, ProjectError> {
    if Path::new(name).exists() {
        let (is_index, urls) = parse(name, &files::read_bytes(Path::new(name))?)?;
        return if is_index {
            Err(unusable(name, "it is an index, which must be named by its URL"))
        } else {
            Ok(urls.into_iter().map(String::from).collect())
        };
    }
    let first = Target::remote(name).map_err(|problem| unusable(name, problem))?.url;
    if offline && !is_loopback(first.as_str()) {
        return Err(ProjectError::malformed(
            "--sitemap",
            "it is not on loopback, and wmcp is offline",
            "Save it as a file",
        ));
    }
    let origin = first.origin().ascii_serialization();
    let (mut sitemaps, mut pages, mut done) = (IndexSet::from([first.to_string()]), IndexSet::new(), 0);
    while let Some(address) = sitemaps.get_index(done) {
        let (is_index, urls) = parse(address, &fetch(address, headers, deadline).await?)?;
        let own = urls.iter().map(|url| format!("{origin}{}", &url[Position::BeforePath..]));
        let others: Vec<String> = own.filter(|listed| listed != address).collect();
        if others.is_empty() && !urls.is_empty() && sitemaps.len() == 1 {
            return Err(ProjectError::malformed(
                wmcp_types::net::without_query(name),
                "it lists only itself, and no page",
                "List the site's pages in it",
            ));
        }
        if is_index { &mut sitemaps } else { &mut pages }.extend(others);
        if sitemaps.len() > MAX_FILES || pages.len() > MAX_PAGES {
            return Err(ProjectError::malformed(
                "--sitemap",
                format!("it has more than {MAX_FILES} files or {MAX_PAGES} pages"),
                "Name one of its files",
            ));
        }
        done += 1;
    }
    Ok(pages.into_iter().collect())
}

async fn fetch(
    address: &str,
    headers: &[(String, String)],
    deadline: Duration,
) -> Result<Vec<u8>, ProjectError> {
    let name = wmcp_types::net::without_query(address);
    let failed = |error: reqwest::Error| {
        if error.is_timeout() {
            let problem = format!("it timed out: it had not arrived whole after {} ms", deadline.as_millis());
            ProjectError::malformed(name, problem, "--timeout allows more")
        } else {
            ProjectError::malformed(
                name,
                wmcp_http::root_cause(&error.without_url()),
                "Check the sitemap's address",
            )
        }
    };
    let client =
        client_for(address, deadline).redirect(reqwest::redirect::Policy::none()).build().map_err(failed)?;
    let request =
        headers.iter().fold(client.get(address), |request, (name, value)| request.header(name, value));
    let response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    if response.status().is_redirection() {
        return Err(ProjectError::malformed(name, "it redirects", "Name the address that it leads to"));
    }
    body_within(response, MAX_BYTES).await.map_err(failed)?.ok_or_else(|| too_large(address))
}
