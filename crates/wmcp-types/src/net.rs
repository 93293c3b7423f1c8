//! Which addresses stay on this machine, and which a user allows.

use url::{Host, Url};

/// Whether a URL names this machine: `localhost`, a name under it, or a loopback address.
pub fn is_loopback(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    match url.host() {
        Some(Host::Domain(name)) => {
            let name = name.trim_end_matches('.');
            name == "localhost" || name.ends_with(".localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Whether any of these is on another machine. A frame with no address of its own belongs to its page.
pub fn any_is_remote(addresses: &[&str]) -> bool {
    addresses.iter().any(|address| address.starts_with("http") && !is_loopback(address))
}

/// The origin of an http(s) URL.
pub fn origin_of(url: &str) -> Option<String> {
    let origin = Url::parse(url).ok()?.origin();
    origin.is_tuple().then(|| origin.ascii_serialization())
}

/// A URL without its query and fragment.
pub fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

/// An address without its origin, whose port may differ from run to run.
pub fn from_path_on(url: &str) -> String {
    Url::parse(url).map_or(url.into(), |url| url[url::Position::BeforePath..].into())
}

/// `https://shop.example`, `localhost:3000` or `*.example.com`. Without a scheme, http and https match.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginPattern {
    scheme: Option<String>,
    host: String,
    with_subdomains: bool,
    /// `None` for the scheme's own.
    port: Option<u16>,
    any_port: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("an origin is like https://shop.example, localhost:3000, localhost:* or *.example.com, with no path")]
pub struct BadOrigin;

impl std::str::FromStr for OriginPattern {
    type Err = BadOrigin;

    fn from_str(text: &str) -> Result<Self, BadOrigin> {
        let (scheme, rest) =
            text.split_once("://").map_or((None, text), |(scheme, rest)| (Some(scheme), rest));
        let rest = rest.trim_end_matches('/');
        let (with_subdomains, any_port) = (rest.starts_with("*."), rest.ends_with(":*"));
        let rest = rest.trim_start_matches("*.").trim_end_matches(":*");
        let url = Url::parse(&format!("{}://{rest}", scheme.unwrap_or("http"))).map_err(|_| BadOrigin)?;
        let is_bare =
            url.as_str() == format!("{}/", url.origin().ascii_serialization()) && !rest.contains('*');
        let host = url.host_str().filter(|_| is_bare).ok_or(BadOrigin)?.to_owned();
        Ok(Self { scheme: scheme.map(str::to_lowercase), host, with_subdomains, port: url.port(), any_port })
    }
}

impl OriginPattern {
    pub fn matches(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| {
            let host = url.host_str().unwrap_or_default();
            let under =
                self.with_subdomains && host.strip_suffix(&self.host).is_some_and(|rest| rest.ends_with('.'));
            let same_port =
                self.any_port || url.port() == self.port || url.port_or_known_default() == self.port;
            (host == self.host || under)
                && same_port
                && self.scheme.as_deref().is_none_or(|scheme| scheme == url.scheme())
        })
    }

    /// The origin, if the pattern names exactly one and that is plain http.
    pub fn plain_http(&self) -> Option<String> {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        (self.scheme.as_deref() == Some("http") && !self.with_subdomains && !self.any_port)
            .then(|| format!("http://{}{port}", self.host))
    }
}

/// An empty list allows everything.
pub fn is_allowed(patterns: &[OriginPattern], url: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_only_its_origins() {
        let cases = [
            (
                "https://shop.test/",
                "https://SHOP.test:443/a",
                "http://shop.test/ https://shop.test.evil.test/ https://shop.test:8443/ https://shop.test@evil.test/",
            ),
            ("*.shop.test", "http://a.b.shop.test/", "http://myshop.test/"),
            ("localhost:*", "http://localhost:1/", "http://127.0.0.1:1/"),
        ];
        for (pattern, inside, outside) in cases {
            let pattern: OriginPattern = pattern.parse().unwrap();
            assert!(
                pattern.matches(inside) && !outside.split(' ').any(|url| pattern.matches(url)),
                "{pattern:?}"
            );
        }
        assert!(
            ["", "*", "a.test/cart", "http://u@a.test"]
                .iter()
                .all(|text| text.parse::<OriginPattern>().is_err())
        );
    }

    #[test]
    fn only_this_machine_is_loopback() {
        for url in
            ["http://localhost:3000", "http://app.localhost/", "https://127.0.0.2/", "http://[::1]:80/"]
        {
            assert!(is_loopback(url), "{url}");
        }
        for url in [
            "http://localhost.example.test/",
            "http://127.0.0.1.test/",
            "http://localhost@a.test/",
            "about:blank",
        ] {
            assert!(!is_loopback(url), "{url}");
        }
    }
}
