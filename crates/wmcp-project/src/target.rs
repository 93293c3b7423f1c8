//! Turns a TARGET into a URL, serving it if it is a folder, a file or a demo.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::{Host, Url};
use wmcp_os::paths::{portable, real};
use wmcp_schema::regex;
use wmcp_types::Source;

use crate::error::ProjectError;
use crate::serve::{DEMOS, Files, Server, demos};

pub struct Target {
    /// As the user named it, less any password.
    pub name: String,
    pub url: Url,
    /// The `Authorization` header for a user and password that were in the URL.
    pub basic_auth: Option<String>,
    /// The server, and how its folder is named in reports.
    served: Option<(Server, PathBuf)>,
}

impl Target {
    pub async fn open(name: &str) -> Result<Self, ProjectError> {
        let invalid = |problem: String| ProjectError::Target { target: name.into(), problem };
        let split =
            |text: &'_ str| text.find(['?', '#']).filter(|_| !Path::new(text).exists()).unwrap_or(text.len());
        let (place, suffix) = name.split_at(split(name));
        if let Some(demo) = place.strip_prefix("demo:") {
            let unknown = || invalid(format!("the demos are {}", Vec::from_iter(demos()).join(", ")));
            let folder = DEMOS.get_dir(demo).ok_or_else(unknown)?;
            return Self::serve(name, Files::Embedded(folder), Path::new("demo").join(demo), "", suffix)
                .await;
        }
        let from_url =
            place.starts_with("file://").then(|| Url::parse(place).ok()?.to_file_path().ok()).flatten();
        let path = from_url.unwrap_or_else(|| place.into());
        if path.is_dir() {
            if !path.join("index.html").is_file() {
                return Err(invalid("the folder has no index.html. Name an HTML file in it, or the folder that your build writes".into()));
            }
            return Self::serve(
                name,
                Files::Folder { root: path.clone(), entry: "index.html".into() },
                path,
                "",
                suffix,
            )
            .await;
        }
        if path.is_file() {
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !regex!(r"(?i)\.x?html?$").is_match(&file) {
                return Err(invalid(
                    "it is a file, but not HTML. For tool definitions in JSON, use `wmcp lint`".into(),
                ));
            }
            let root = path.parent().unwrap_or(Path::new("")).to_owned();
            let entry = if root.join("index.html").is_file() { "index.html".into() } else { file.clone() };
            return Self::serve(name, Files::Folder { root: root.clone(), entry }, root, &file, suffix).await;
        }
        Self::remote(name).map_err(invalid)
    }

    async fn serve(
        name: &str,
        files: Files,
        folder: PathBuf,
        file: &str,
        suffix: &str,
    ) -> Result<Self, ProjectError> {
        let server = Server::start(files).await.map_err(ProjectError::Serve)?;
        let file = percent_encoding::utf8_percent_encode(file, &NOT_IN_PATH);
        let url = Url::parse(&format!("{}/{file}{suffix}", server.origin));
        let url =
            url.map_err(|error| ProjectError::Target { target: name.into(), problem: error.to_string() })?;
        Ok(Self { name: name.into(), url, basic_auth: None, served: Some((server, folder)) })
    }

    pub fn remote(name: &str) -> Result<Self, String> {
        let has_scheme = name.contains("://");
        let host = name.split(['/', '?', '#']).next().unwrap_or_default();
        let is_host = host == "localhost"
            || (regex!(r"^[^\s.~\\][^\s\\]*[.:][\w\]]+$").is_match(host)
                && !regex!(r"(?i)\.x?html?$").is_match(host));
        if name.starts_with("file://") || (!has_scheme && !is_host) {
            return Err("no such file or folder. A target is a URL such as localhost:3000, a folder, an HTML file or demo:shop".into());
        }
        let mut url = Url::parse(&if has_scheme { name.to_owned() } else { format!("http://{name}") })
            .map_err(|error| format!("{error}. Write it like localhost:3000"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("only http and https pages can be opened".into());
        }
        // What a server prints when it listens everywhere.
        if url.host() == Some(Host::Ipv4(std::net::Ipv4Addr::UNSPECIFIED)) {
            let _ = url.set_host(Some("127.0.0.1"));
        }
        let is_public =
            matches!(url.host(), Some(Host::Domain(_))) && !wmcp_types::net::is_loopback(url.as_str());
        if !has_scheme && matches!(url.port(), None | Some(443)) && is_public && !host.ends_with(":80") {
            let _ = url.set_scheme("https");
        }
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic_auth = (credentials != ":").then(|| {
            format!("Basic {}", STANDARD.encode(percent_decode_str(&credentials).collect::<Vec<u8>>()))
        });
        let _ = url.set_username("");
        let _ = url.set_password(None);
        Ok(Self {
            name: if basic_auth.is_some() { url.to_string() } else { name.into() },
            url,
            basic_auth,
            served: None,
        })
    }

    /// The origin, if the browser would not count it as secure.
    pub fn insecure_origin(&self) -> Option<String> {
        (self.url.scheme() == "http" && !wmcp_types::net::is_loopback(self.url.as_str()))
            .then(|| self.url.origin().ascii_serialization())
    }

    pub(crate) fn is_demo(&self) -> bool {
        self.name.starts_with("demo:")
    }

    /// Whether wmcp serves it, on a port that ends with it.
    pub fn is_served(&self) -> bool {
        self.served.is_some()
    }

    /// The target that is another address of this one's origin. `None` for a served address that is no file.
    pub fn name_of(&self, address: &str) -> Option<String> {
        let url = Url::parse(address).ok().filter(|url| url.origin() == self.url.origin())?;
        let Some((_, folder)) = &self.served else { return Some(address.into()) };
        let suffix = &url[url::Position::AfterPath..];
        if url.path() == self.url.path() {
            return Some(format!("{}{suffix}", wmcp_types::net::without_query(&self.name)));
        }
        let file = folder.join(&*percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy());
        // A file as a target has its own folder as the root.
        let is_in_root = file.is_file() && file.parent() == Some(folder) && !self.is_demo();
        is_in_root.then(|| format!("{}{suffix}", portable(&file)))
    }

    /// Its name as it is understood from any folder.
    pub fn absolute_name(&self) -> String {
        let place = wmcp_types::net::without_query(&self.name);
        match real(place).ok().filter(|_| self.is_served()) {
            Some(path) => format!("{}{}", portable(path), &self.name[place.len()..]),
            None => self.name.clone(),
        }
    }

    /// Names a served file by its path, since its URL dies with this process.
    pub fn localize(&self, source: &mut Option<Source>) {
        let (Some((server, folder)), Some(source)) = (&self.served, source) else { return };
        let Some(path) =
            wmcp_types::net::without_query(&source.file).strip_prefix(&format!("{}/", server.origin))
        else {
            return;
        };
        let index = if path.is_empty() || path.ends_with('/') { "index.html" } else { "" };
        let file = folder.join(format!("{}{index}", percent_decode_str(path).decode_utf8_lossy()));
        source.file = portable(file.strip_prefix(".").unwrap_or(&file));
    }
}

/// A target that `file` names. A folder or a page is looked for beside the file first.
pub fn beside(file: &Path, target: &str) -> String {
    let joined = |name: &str| file.parent().unwrap_or(Path::new("")).join(name);
    let is_there = joined(target).exists() || joined(wmcp_types::net::without_query(target)).exists();
    if is_there { portable(joined(target)) } else { target.into() }
}

/// How `file` names a target, so that [`beside`] finds it from any working folder.
pub fn seen_from(file: &Path, target: &str) -> String {
    let place = wmcp_types::net::without_query(target);
    let folder = std::path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned()));
    let Some((page, folder)) = real(place).ok().zip(folder).filter(|_| Path::new(place).is_relative()) else {
        return target.into();
    };
    let folder = real(&folder).unwrap_or(folder);
    let shared = page.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    let way: PathBuf = folder
        .components()
        .skip(shared)
        .map(|_| std::path::Component::ParentDir)
        .chain(page.components().skip(shared))
        .collect();
    format!(
        "{}{}",
        portable(if way.as_os_str().is_empty() { Path::new(".") } else { &way }),
        &target[place.len()..]
    )
}

const NOT_IN_PATH: percent_encoding::AsciiSet = percent_encoding::CONTROLS.add(b'%').add(b'#').add(b'?');

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_addresses_get_a_scheme() {
        for (name, url) in [
            ("localhost:3000", "http://localhost:3000/"),
            ("127.0.0.1:8080/a.html?b#c", "http://127.0.0.1:8080/a.html?b#c"),
            ("[::1]:3000", "http://[::1]:3000/"),
            ("0.0.0.0:8000", "http://127.0.0.1:8000/"),
            ("shop.test/cart", "https://shop.test/cart"),
            ("staging.test:8080", "http://staging.test:8080/"),
        ] {
            assert_eq!(Target::remote(name).unwrap().url.as_str(), url);
        }
    }

    #[test]
    fn a_missing_path_is_not_taken_for_a_host() {
        for name in ["dist", "./site", "site/index.html", "page.html", "/srv/www", "../a.b", ""] {
            assert!(Target::remote(name).err().unwrap().contains("no such file"), "{name}");
        }
    }

    #[test]
    fn a_file_elsewhere_names_a_folder_from_where_it_is() {
        let named = |file, target| seen_from(Path::new(file), target);
        assert_eq!(
            [named("tests/a.yaml", "src?x"), named("a.yaml", "."), named("tests/a.yaml", "demo:shop")],
            ["../src?x", ".", "demo:shop"]
        );
    }

    #[test]
    fn a_password_leaves_the_url() {
        let target = Target::remote("http://ada:p%40ss@localhost:1234/").unwrap();
        assert_eq!(
            (target.name.as_str(), target.basic_auth.as_deref()),
            ("http://localhost:1234/", Some("Basic YWRhOnBAc3M="))
        );
    }
}
