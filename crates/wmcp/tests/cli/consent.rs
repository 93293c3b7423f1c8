//! What the audit holds back. The `.test` names are mapped to this machine, so they only look remote.

use crate::browser;
use crate::server::Server;
use crate::support::{audit, distinct, items, probe, verdicts};

const MAPPED: &str = "--chrome-arg=--host-resolver-rules=MAP *.test 127.0.0.1";

#[test]
fn off_loopback_only_read_only_tools_are_called() {
    let server = Server::plain();
    let url = format!("http://staging.test:{}/server.html", server.port);
    // The headless shell cannot treat a plain-http origin as secure.
    let full = browser::full_flag();
    let some = [MAPPED, &full, "--tool", "read", "--tool", "book", "--tool", "pay"];
    let report = audit(&url, &some);
    assert_eq!(
        (verdicts(&report, "read").as_str(), verdicts(&report, "book").as_str()),
        ("HONOURED", "NOT_MEASURED")
    );
    let held = items(&report, "probes", "book");
    assert!(
        distinct(held.clone(), "reason").contains("--allow-writes")
            && distinct(held, "replay").starts_with("wmcp audit")
    );
    assert!(server.received("/book").is_empty());

    let report = audit(&url, &[MAPPED, &full, "--tool", "book", "--tool", "pay", "--allow-writes"]);
    assert!(!server.received("/book").is_empty() && server.received("/pay").is_empty());
    assert!(distinct(items(&report, "probes", "pay"), "reason").contains("--allow-consequential"));
    assert_eq!(
        verdicts(
            &probe(&url, &[MAPPED, &full, "--tool", "pay", "--allow-writes", "--allow-consequential"]),
            "pay"
        ),
        "VIOLATED"
    );
}

#[test]
fn a_write_that_leaves_loopback_is_blocked() {
    let server = Server::plain();
    let url = server.url(&format!("/server.html?elsewhere=http://api.test:{}", server.port));
    let report = audit(&url, &[MAPPED, "--tool", "write_elsewhere", "--tool", "track_elsewhere"]);
    assert_eq!(verdicts(&report, "write_elsewhere"), "NOT_MEASURED");
    assert!(distinct(items(&report, "probes", "write_elsewhere"), "reason").contains("--allow-writes"));
    assert_eq!(verdicts(&report, "track_elsewhere"), "HONOURED", "a blocked beacon holds nothing back");
    assert!(server.received("/write").is_empty() && server.received("/collect").is_empty());

    assert_eq!(
        verdicts(&probe(&url, &[MAPPED, "--tool", "write_elsewhere", "--allow-writes"]), "write_elsewhere"),
        "VIOLATED"
    );
    assert!(
        server
            .received("/write")
            .iter()
            .any(|request| request.method == "POST" && request.body.contains("qty"))
    );
}
