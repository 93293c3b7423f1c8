//! Explains a page that offers no tools, or not all that it meant to.

use wmcp_browser::{FormIssue, PageReport, Rejection};
use wmcp_judge::rules::{FormWarning, Registration, Rejected};
use wmcp_types::Diagnosis;
use wmcp_types::text::{clip, counted};

const LOGIN_REMEDY: &str = "If it needs a login, give wmcp.toml a [login], save one with `wmcp login`, \
    or pass --header, --storage-state or --profile";

/// What the judge's rules about registering need of a report.
pub(crate) fn registration<'a>(report: &'a PageReport) -> Registration<'a> {
    let rejected = |rejection: &'a Rejection| Rejected {
        name: &rejection.name,
        error: &rejection.error,
        source: rejection.source(),
    };
    let warning = |issue: &'a FormIssue| FormWarning {
        kind: &issue.kind,
        tool: issue.tool.as_deref(),
        element: &issue.element,
    };
    Registration {
        tools: report.tools.iter().map(|live| &live.tool).collect(),
        legacy_tools: &report.legacy_tools,
        rejected: report.rejected.iter().map(rejected).collect(),
        form_warnings: report.form_issues.iter().map(warning).collect(),
    }
}

/// The likeliest cause first. Never empty.
pub fn diagnose(report: &PageReport, asked_for: &str, url: &str, browser: &str) -> Vec<Diagnosis> {
    if !report.feature_on {
        let remedy =
            "Use Chrome or Chromium 156 or later. Start an attached browser with --enable-features=WebMCP";
        return vec![Diagnosis::new(
            "feature-off",
            format!("WebMCP is switched off or missing in {browser}"),
            remedy,
        )];
    }
    if !report.secure {
        let message = format!("{url} is not a secure context, so it has no document.modelContext");
        let remedy = "Serve it over https or from localhost. wmcp treats a plain-http target as secure, \
            but not a page that it redirects to, nor in an attached browser or the headless shell";
        return vec![Diagnosis::new("insecure-page", message, remedy)];
    }
    let mut found = Vec::new();
    let mut add = |code, message: String, remedy| found.push(Diagnosis::new(code, message, remedy));
    if report.policy_blocked {
        add(
            "permissions-policy",
            "the page's Permissions-Policy forbids the `tools` feature".into(),
            "Send `Permissions-Policy: tools=(self)`, or leave `tools` out",
        );
    }
    for rejection in report.rejected.iter().take(3) {
        let remedy = if rejection.error.contains("document.domain") {
            "Remove the header `Origin-Agent-Cluster: ?0`"
        } else {
            "See `wmcp explain registration-failed`"
        };
        add(
            "registration-failed",
            format!(
                "registerTool was rejected for `{}`: {}",
                clip(&rejection.name, 80),
                clip(&rejection.error, 300)
            ),
            remedy,
        );
    }
    if report.polyfilled {
        let message = "a polyfill replaced modelContext with a private registry, which the browser and its agents cannot see";
        add("polyfill", message.into(), "Install the polyfill only when document.modelContext is missing");
    }
    if report.undescribed_forms > 0 {
        add(
            "form-without-description",
            format!("{} with a toolname and no tooldescription", counted(report.undescribed_forms, "form")),
            "Add a tooldescription attribute; without one a form is no tool",
        );
    }
    for error in report.script_errors.iter().take(3) {
        add(
            "script-error",
            format!(
                "a script failed while the page loaded: {}",
                error.split_whitespace().collect::<Vec<_>>().join(" ")
            ),
            "Fix the error; the code that registers the tools may never have run",
        );
    }
    for script in report.missing_scripts.iter().take(3) {
        add(
            "script-missing",
            format!("a script did not load: {script}"),
            "Check its path. With --offline, scripts from other hosts cannot load",
        );
    }
    if report.legacy_sought && !report.polyfilled {
        add("legacy-api", "the page looks for the removed navigator.modelContext, and registered nothing through wmcp's adapter either".into(), "Register with document.modelContext.registerTool");
    }
    if !report.content_type.contains("html") {
        add(
            "not-html",
            format!("the address gives {}, not a page", report.content_type),
            "Name the page that registers the tools",
        );
    }
    let moved = wmcp_types::net::without_query(url).trim_end_matches('/')
        != wmcp_types::net::without_query(asked_for).trim_end_matches('/');
    if let Some(request) = &report.unauthorized {
        add(
            "login",
            format!("the login is missing or was lost: {request} was answered with HTTP 401"),
            LOGIN_REMEDY,
        );
    } else if report.asks_for_password || moved {
        let message =
            if moved { format!("the page went on to {url}") } else { "the page asks for a password".into() };
        add("login", message, LOGIN_REMEDY);
    }
    if found.is_empty() {
        let message = "WebMCP works here and the page loaded without errors, but nothing called document.modelContext.registerTool, and no form has a toolname";
        let remedy = "Check that this is the route that registers the tools. If they come late, pass --wait-for-tools MS";
        found.push(Diagnosis::new("nothing-registered", message, remedy));
    }
    found
}
