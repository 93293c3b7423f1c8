//! What shows that a page is not signed in: a load that differs from a signed-in one, or a request that is turned away.

use std::collections::BTreeSet;

use wmcp_browser::{Page, ServerAnswer};
use wmcp_types::net::{from_path_on, origin_of, without_query};

const UNAUTHORIZED: u16 = 401;
/// Servers also say these of a session or its CSRF token, besides much else.
const MAYBE_SIGNED_OUT: [u16; 3] = [403, 419, 440];

/// An address without its query, and without the parts of its path that may be ids.
pub(crate) fn place_of(url: &str) -> String {
    let path = from_path_on(without_query(url));
    let words = path.split('/').filter(|part| !part.contains(|digit: char| digit.is_ascii_digit()));
    let words = words.filter(|part| !part.is_empty());
    words.fold(origin_of(url).unwrap_or_default(), |place, word| format!("{place}/{word}"))
}

/// A request that did not get what it asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denial {
    /// Its method and its place.
    pub(super) kind: String,
    pub(super) cause: Cause,
    /// A server had taken a write before it, which may be what signed the page out.
    pub follows_write: bool,
    /// Such as "GET /api/me was answered with HTTP 401".
    pub words: String,
}

/// The most telling comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Cause {
    /// Only a login is refused like this.
    Unauthorized,
    Forbidden,
    Redirected,
    /// A server that restarts may forget its sessions.
    Outage,
}

impl Cause {
    fn of(answer: &ServerAnswer) -> Option<Self> {
        match answer.status {
            Some(UNAUTHORIZED) => Some(Self::Unauthorized),
            Some(status) if MAYBE_SIGNED_OUT.contains(&status) => Some(Self::Forbidden),
            _ if is_outage(answer) => Some(Self::Outage),
            _ => answer.is_redirected.then_some(Self::Redirected),
        }
    }
}

pub(crate) fn is_outage(answer: &ServerAnswer) -> bool {
    answer.is_cut_off || answer.status >= Some(500)
}

pub(super) fn kind_of(answer: &ServerAnswer) -> String {
    format!("{} {}", answer.method, place_of(&answer.url))
}

pub(super) fn is_success(answer: &ServerAnswer) -> bool {
    matches!(answer.status, Some(200..300))
}

pub(crate) fn describe(answer: &ServerAnswer) -> String {
    let request = format!("{} {}", answer.method, from_path_on(without_query(&answer.url)));
    match answer.status {
        Some(status @ 400..) => format!("{request} was answered with HTTP {status}"),
        Some(_) => format!("a request was redirected to {}", without_query(&answer.url)),
        None => format!("{request} got no answer"),
    }
}

/// An app that gets a new token and asks again has not been denied.
pub(super) fn denials(answers: &[ServerAnswer]) -> Vec<Denial> {
    let is_write = |answer: &ServerAnswer| answer.method != "GET" && is_success(answer);
    let mut found = Vec::new();
    for (index, answer) in answers.iter().enumerate() {
        let Some(cause) = Cause::of(answer) else { continue };
        let is_overcome = answers[index + 1..]
            .iter()
            .any(|later| (&later.method, &later.url) == (&answer.method, &answer.url) && is_success(later));
        if !is_overcome {
            found.push(Denial {
                kind: kind_of(answer),
                cause,
                follows_write: answers[..index].iter().any(is_write),
                words: describe(answer),
            });
        }
    }
    found.sort_by_key(|denial| denial.cause);
    found
}

/// What suggests that a page has no session, where no signed-in load is there to compare it with.
/// `home` is an address that it has had with one.
pub(crate) async fn sign_of_no_session(page: &Page, home: Option<&str>) -> Option<String> {
    let answers = page.timeline().answers_since(page.timeline().arrival());
    let is_refusal = |denial: &Denial| matches!(denial.cause, Cause::Unauthorized | Cause::Forbidden);
    if let Some(denial) = denials(&answers).into_iter().find(is_refusal) {
        return Some(denial.words);
    }
    let (url, asked) = (page.url(), answers.first().map(|first| first.url.as_str()));
    if asked.into_iter().chain(home).all(|expected| place_of(expected) != place_of(&url)) && asked.is_some() {
        return Some(format!("the page went on to {}", without_query(&url)));
    }
    // A request that was sent to a login ends at a page, which the caller then fails to read.
    if let Some(last) =
        answers.last().filter(|last| last.is_redirected && place_of(&last.url) != place_of(&url))
    {
        return Some(describe(last));
    }
    let asks = page.unless_dialog(page.dom().asks_for_password()).await.unwrap_or(false);
    asks.then(|| "the page asks for a password".into())
}

/// How a page looks once it has loaded.
#[derive(Debug, Clone, Default)]
pub(super) struct Look {
    /// Where the load ended. `None` for an address that leads somewhere else each time.
    pub url: Option<String>,
    pub asks_for_password: bool,
    pub has_tools: bool,
    pub unauthorized: Vec<Denial>,
    /// A request failed for some other cause, which would explain missing tools.
    pub has_other_trouble: bool,
    pub met_outage: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Slight,
    Likely,
    Sure,
}

#[derive(Debug, Clone)]
pub(super) struct Sign {
    pub weight: Weight,
    pub words: String,
}

impl Look {
    pub async fn of(page: &Page) -> Self {
        let answers = page.timeline().answers_since(page.timeline().arrival());
        Self {
            url: Some(page.url()),
            asks_for_password: page.dom().asks_for_password().await,
            has_tools: !page.tools_where(|live| live.tool.authorship.is_none()).is_empty(),
            unauthorized: denials(&answers)
                .into_iter()
                .filter(|denial| denial.cause == Cause::Unauthorized)
                .collect(),
            has_other_trouble: answers
                .iter()
                .any(|answer| is_outage(answer) || matches!(answer.status, Some(404 | 410))),
            met_outage: answers.iter().any(is_outage),
        }
    }

    /// `signed_in` is how `address` has looked before, if it has been loaded.
    pub fn sign_of_sign_out(&self, address: &str, signed_in: Option<&Self>) -> Option<Sign> {
        let url = self.url.as_deref().unwrap_or(address);
        let expected = signed_in.map_or(Some(address), |look| look.url.as_deref());
        let has_moved = expected.is_some_and(|expected| place_of(expected) != place_of(url));
        let usual: BTreeSet<&str> =
            signed_in.iter().flat_map(|look| &look.unauthorized).map(|denial| denial.kind.as_str()).collect();
        let denial = self.unauthorized.iter().find(|denial| !usual.contains(denial.kind.as_str()));
        let asks = self.asks_for_password && signed_in.is_none_or(|look| !look.asks_for_password);
        let has_lost_tools = !self.has_tools && signed_in.is_some_and(|look| look.has_tools);

        let weight = if asks && (has_moved || denial.is_some()) {
            Weight::Sure
        } else if denial.is_some()
            || (asks && (signed_in.is_some() || !self.has_tools))
            || (has_lost_tools && !self.has_other_trouble)
        {
            Weight::Likely
        } else if signed_in.is_some() && (has_moved || has_lost_tools) {
            Weight::Slight
        } else {
            return None;
        };
        let seen = [
            denial.map(|denial| denial.words.clone()),
            has_moved.then(|| format!("the page went on to {}", without_query(url))),
            asks.then(|| "the page asks for a password".into()),
            (has_lost_tools && !asks).then(|| "the page no longer has its tools".into()),
        ];
        Some(Sign { weight, words: seen.into_iter().flatten().collect::<Vec<_>>().join(", and ") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOME: &str = "http://app.test/issues/7";

    fn answer(method: &str, path: &str, status: u16) -> ServerAnswer {
        let url = format!("http://app.test{path}");
        ServerAnswer {
            method: method.into(),
            url,
            status: Some(status),
            is_cut_off: false,
            is_redirected: false,
        }
    }

    #[test]
    fn a_request_that_succeeds_with_a_new_token_was_not_denied() {
        let refreshed = [answer("GET", "/me", 401), answer("POST", "/token", 200), answer("GET", "/me", 200)];
        assert_eq!(denials(&refreshed), []);
        let signed_out = denials(&[answer("POST", "/logout", 204), answer("GET", "/me?key=1", 401)]);
        assert_eq!(signed_out[0].words, "GET /me was answered with HTTP 401");
        assert!(signed_out[0].follows_write);
    }

    #[test]
    fn a_load_is_weighed_against_a_signed_in_one() {
        let usual = Look { url: Some(HOME.into()), has_tools: true, ..Look::default() };
        let at = |url: &str| Look { url: Some(url.into()), ..usual.clone() };
        let form = Look { asks_for_password: true, ..at("http://app.test/login") };
        let denied = Look { unauthorized: denials(&[answer("POST", "/token", 401)]), ..usual.clone() };
        let bare = Look { has_tools: false, ..usual.clone() };
        let settings = Look { asks_for_password: true, ..usual.clone() };
        for (look, signed_in, weight) in [
            (&form, None, Some(Weight::Sure)),
            (&form, Some(&usual), Some(Weight::Sure)),
            (&denied, Some(&usual), Some(Weight::Likely)),
            (&bare, Some(&usual), Some(Weight::Likely)),
            (&Look { has_other_trouble: true, ..bare.clone() }, Some(&usual), Some(Weight::Slight)),
            (&at("http://sso.test/"), Some(&usual), Some(Weight::Slight)),
            (&at("http://app.test/issues/9"), Some(&usual), None),
            (&denied, Some(&denied), None),
            (&settings, None, None),
            (&bare, None, None),
        ] {
            assert_eq!(look.sign_of_sign_out(HOME, signed_in).map(|sign| sign.weight), weight, "{look:?}");
        }
    }
}
