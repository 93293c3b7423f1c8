//! Which links a crawl follows: one for each shape of address, and none that signs out or destroys.

use std::collections::{HashMap, HashSet};

use wmcp_browser::Link;
use wmcp_judge::outcome::intent::speaks_of_deleting;
use wmcp_schema::regex;
use wmcp_types::net::from_path_on;
use wmcp_types::text::words;

/// A menu has up to this many entries, which are all visited. A longer row of addresses is a list of records.
const MENU_LENGTH: usize = 6;
/// The same for addresses right under the root.
const TOP_MENU_LENGTH: usize = 20;
/// How many words of an address may be told to name a record.
const MAX_WORDS: usize = 16;

/// A GET request may do anything, and only its words tell what.
pub(crate) fn is_safe_label(text: &str) -> bool {
    let ends_something = regex!(
        r"\b(log ?(out|off)|sign ?(out|off)|abmeld|ausloggen|d[eé]connex|d[eé]connect|cerrar sesi|salir|sair|esci\b|disconne|uitlog|afmeld|wyloguj|logg?a? ut|kirjaudu ulos|çıkış|cikis|unsubscribe|revoke|deactivate|cancel|reset|clear|empty|leave|exit\b|quit\b|end session|close account|terminate)|выйти|выход|ログアウト|退出|登出|注销|로그아웃"
    );
    !speaks_of_deleting(text) && !ends_something.is_match(&words(text).join(" "))
}

pub(crate) fn is_safe(link: &Link) -> bool {
    let address = from_path_on(&link.url);
    let is_file = regex!(
        r"(?i)\.(pdf|zip|gz|png|jpe?g|gif|svg|webp|mp[34]|csv|json|xml|txt|md|ics|docx?|xlsx?|css|js)$"
    )
    .is_match(wmcp_types::net::without_query(&address));
    let address = percent_encoding::percent_decode_str(&address).decode_utf8_lossy();
    !is_file && is_safe_label(&address) && is_safe_label(&link.label)
}

/// An address from its path on, with `*` for each part that has a digit, and the names of its query in order.
pub(crate) fn shape_of(address: &str) -> String {
    let starred =
        regex!(r"([/=])[^/?&#=]*\d[^/?&#=]*").replace_all(address, |found: &regex::Captures<'_>| {
            let is_name = regex!(r"^/(v\d+|[a-z]+\d?\.html?|\d[a-z]{1,2})$").is_match(&found[0]);
            if is_name { found[0].to_owned() } else { format!("{}*", &found[1]) }
        });
    let (path, query) = starred.split_once('?').unwrap_or((&starred, ""));
    let mut pairs: Vec<&str> = query.split('&').filter(|pair| !pair.is_empty()).collect();
    pairs.sort_unstable();
    let path = path.trim_end_matches("index.html").trim_end_matches(['/', '#']);
    [path].into_iter().chain(pairs).collect::<Vec<_>>().join("?")
}

/// What a visit found, by which two pages are told to be of one kind.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Look {
    pub tools: Vec<String>,
    pub layout: String,
}

/// The shapes that have been met. A word in an address may be a route's name or a record's, and only visits tell.
#[derive(Default)]
pub(crate) struct Shapes {
    met: HashSet<String>,
    /// By the shape with `*` for the word in which its members differ.
    families: HashMap<String, Family>,
}

#[derive(Default)]
struct Family {
    members: usize,
    /// Each with whether it had tools of its own.
    visits: Vec<(Look, bool)>,
}

impl Shapes {
    /// False if an address of this shape has been met before.
    pub fn meet(&mut self, address: &str) -> bool {
        let shape = shape_of(address);
        if !self.met.contains(&shape) {
            for family in families(&shape) {
                self.families.entry(family).or_default().members += 1;
            }
        }
        self.met.insert(shape)
    }

    /// `has_own_tools` is whether it has any that the page which led there lacks.
    pub fn note(&mut self, address: &str, look: Look, has_own_tools: bool) {
        for family in families(&shape_of(address)) {
            self.families.entry(family).or_default().visits.push((look.clone(), has_own_tools));
        }
    }

    /// Whether two visits have shown that the one word in which they differ from `address` names a record.
    pub fn is_known(&self, address: &str) -> bool {
        families(&shape_of(address)).into_iter().any(|name| {
            let Some(Family { members, visits }) = self.families.get(&name) else { return false };
            let limit = if name == "/*" || name == "/#/*" { TOP_MENU_LENGTH } else { MENU_LENGTH };
            visits.iter().enumerate().any(|(position, (look, has_own_tools))| {
                visits[..position].iter().any(|(earlier, _)| {
                    look.tools == earlier.tools
                        && ((*has_own_tools && limit == MENU_LENGTH)
                            || (*members > limit && look.layout == earlier.layout))
                })
            })
        })
    }
}

/// The shape with `*` for one of its words, for each of them.
fn families(shape: &str) -> Vec<String> {
    let words = regex!(r"[/=]([^/?#=*]+)").captures_iter(shape).filter_map(|found| found.get(1));
    words.take(MAX_WORDS).map(|word| format!("{}*{}", &shape[..word.start()], &shape[word.end()..])).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    #[test]
    fn any_address_is_new_only_once() {
        let parts = ["/", "/", "?", "&", "=", "#", "*", "a", "7", "v2", "é", "%", "index.html"];
        let mut shapes = Shapes::default();
        for seed in 0..3000 {
            let mut random = Pcg64::seed_from_u64(seed);
            let address: String =
                (0..seed % 12).map(|_| parts[random.random_range(0..parts.len())]).collect();
            shapes.meet(&address);

            assert!(!shapes.meet(&address) && !shapes.is_known(&address), "{address}");
            assert!(families(&shape_of(&address)).iter().all(|family| family.contains('*')), "{address}");
        }
    }

    #[test]
    fn ids_and_the_order_of_a_query_make_no_new_shape() {
        let mut shapes = Shapes::default();
        let addresses = [
            "/",
            "/index.html",
            "/issues/i_7?b=1&a=x",
            "/issues/9/?a=x&b=2",
            "/#/a/3",
            "/#/a/4",
            "/#/b/4",
            "/step1.html",
            "/step2.html",
        ];
        assert_eq!(
            addresses.map(|address| shapes.meet(address)),
            [true, false, true, false, true, false, true, true, true]
        );
    }

    #[test]
    fn two_pages_with_the_same_tools_of_their_own_stand_for_their_siblings() {
        let visited = |has_own_tools| {
            let mut shapes = Shapes::default();
            for address in ["/teams/web", "/teams/ops"] {
                shapes.meet(address);
                shapes.note(
                    address,
                    Look { tools: vec!["invite".into()], layout: "a".into() },
                    has_own_tools,
                );
            }
            [shapes.is_known("/teams/sales"), shapes.is_known("/users/ada")]
        };
        assert_eq!((visited(true), visited(false)), ([true, false], [false, false]));
    }

    #[test]
    fn a_link_that_signs_out_or_destroys_is_left() {
        let is_safe = |address: &str, label: &str| {
            is_safe(&Link {
                url: format!("http://a.test{address}"),
                written: String::new(),
                label: label.into(),
            })
        };
        for (address, label) in [
            ("/signOut", "Bye"),
            ("/s/end", "Cerrar sesión"),
            ("/p/3?do=delete", "3"),
            ("/x", "Konto löschen"),
            ("/a.pdf", "Terms"),
        ] {
            assert!(!is_safe(address, label), "{address}");
        }
        assert!(is_safe("/logs", "Outbox") && is_safe("/blog/out", "Out now"));
    }
}
