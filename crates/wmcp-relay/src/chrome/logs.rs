//! The console and the network.

use wmcp_browser::{ConsoleMessage, NetworkRecord};
use wmcp_schema::regex;
use wmcp_types::text::{clip, escape_hidden};

use super::paged;
use crate::request::chrome::LogFilter;
use crate::tabs::Tab;
use crate::{Answer, RelayError, RelayOptions};

const SHOWN_BODY: usize = 10_000;

fn is_wanted(filter: &LogFilter, kind: &String, is_old: bool) -> bool {
    (filter.with_old || !is_old) && (filter.kinds.is_empty() || filter.kinds.contains(kind))
}

fn console_line(message: &ConsoleMessage, with_stack: bool) -> String {
    let mut line = format!("msgid={} [{}] {}", message.id, message.kind, escape_hidden(&message.text));
    if with_stack {
        for frame in &message.stack {
            line += &format!("\n    at {}", escape_hidden(frame.trim()));
        }
    }
    line
}

pub(super) fn list_console(tab: &Tab, filter: &LogFilter, with_stacks: bool) -> Answer {
    let mut messages = tab.page.logs().console();
    messages.retain(|message| is_wanted(filter, &message.kind, message.is_old));
    let lines: Vec<String> = messages.iter().map(|message| console_line(message, with_stacks)).collect();
    Answer::text(paged("Console messages", &lines, &filter.paging))
}

pub(super) fn console_message(tab: &Tab, id: Option<u64>) -> Result<Answer, RelayError> {
    match tab.page.logs().console().iter().find(|message| Some(message.id) == id) {
        Some(message) => Ok(Answer::text(console_line(message, true))),
        None => Err(RelayError::Arguments(
            "there is no such message; chrome_list_console_messages lists them".into(),
        )),
    }
}

fn network_line(record: &NetworkRecord) -> String {
    let state = match record.status {
        Some(status) => &status.to_string(),
        None => record.failure.as_deref().unwrap_or("pending"),
    };
    format!("reqid={} {} {} [{state}]", record.id, record.method, record.url)
}

pub(super) fn list_network(tab: &Tab, filter: &LogFilter) -> Answer {
    let mut records = tab.page.logs().network();
    records.retain(|record| is_wanted(filter, &record.kind, record.is_old));
    let lines: Vec<String> = records.iter().map(network_line).collect();
    Answer::text(paged("Network requests", &lines, &filter.paging))
}

/// Without an id, the latest.
pub(super) async fn network_request(
    tab: &Tab,
    id: Option<u64>,
    request_file: Option<&str>,
    response_file: Option<&str>,
) -> Result<Answer, RelayError> {
    let logs = tab.page.logs();
    let options = tab.options();
    let Some(record) = logs.network().into_iter().rfind(|record| id.is_none_or(|id| id == record.id)) else {
        return Err(RelayError::Arguments(
            "there is no such request; chrome_list_network_requests lists them".into(),
        ));
    };
    let mut text = format!("## Request\n{}", network_line(&record));
    text += &format!("\n### Request headers{}", headers(&record.request_headers, options));
    let kept = (!record.request_body.is_empty()).then(|| record.request_body.into_bytes());
    if let Some(bytes) = logs.request_body(record.id).await.or(kept) {
        text += &format!("\n### Request body\n{}", body(&bytes, request_file, options)?);
    }
    text += &format!("\n### Response headers{}", headers(&record.response_headers, options));
    if let Some(bytes) = logs.response_body(record.id).await {
        text += &format!("\n### Response body\n{}", body(&bytes, response_file, options)?);
    }
    Ok(Answer::text(text))
}

/// Each on a new line, with credentials hidden.
fn headers(lines: &str, options: &RelayOptions) -> String {
    let mut text = String::new();
    for (name, value) in lines.lines().filter_map(|line| line.split_once(": ")) {
        let is_secret = regex!(r"(?i)auth|cookie|token|secret|key|csrf|xsrf|session").is_match(name)
            || options.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        text += &format!("\n{name}: {}", if is_secret { "[hidden]" } else { value });
    }
    text
}

fn body(bytes: &[u8], file: Option<&str>, options: &RelayOptions) -> Result<String, RelayError> {
    Ok(match (file, std::str::from_utf8(bytes)) {
        (Some(file), _) => format!("Saved to {}", options.save(file, bytes)?.display()),
        (None, Ok(text)) => clip(text, SHOWN_BODY),
        (None, Err(_)) => format!("{} bytes that are not text", bytes.len()),
    })
}
