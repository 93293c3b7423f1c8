//! A call of an MCP tool, checked and read into a value. Only this folder knows the names of tools and arguments.

mod arguments;
pub(crate) mod chrome;
pub(crate) mod definitions;

use std::time::Duration;

use serde_json::Value;

use self::arguments::Arguments;
use self::chrome::ChromeRequest;
use self::definitions::CHROME;
use crate::RelayError;
use crate::tabs::PageId;
use crate::tabs::catalog::PREFIX;

pub(crate) const OPEN_PAGE: &str = "open_page";
const CALL_TOOL: &str = "webmcp_call_tool";

pub(crate) enum Request {
    Open {
        url: String,
        page: Option<PageId>,
        wait: Wait,
    },
    ListTools {
        refresh: bool,
        only: Option<String>,
    },
    /// By the name that the page gave it.
    Call {
        name: String,
        input: Value,
    },
    /// By its name as an MCP tool.
    CallDynamic {
        name: String,
        input: Value,
    },
    Search {
        query: String,
        limit: Option<u64>,
    },
    Execute {
        id: String,
        input: Value,
        wait: Wait,
    },
    Author {
        tool: String,
        request: AuthorRequest,
    },
    Chrome {
        tool: String,
        request: ChromeRequest,
    },
}

/// How a page that loads is waited for.
pub(crate) struct Wait {
    /// The page must show one of these, if there are any.
    pub texts: Vec<String>,
    pub timeout: Option<Duration>,
}

pub(crate) enum AuthorRequest {
    Discover {
        scope: Option<String>,
    },
    /// An agent that may not write tools is told so before it is told what is missing.
    Register {
        spec: Option<Value>,
        body: Option<String>,
        timeout: Option<Duration>,
    },
    Unregister {
        name: String,
        delete: bool,
    },
}

impl Request {
    /// `page_has` tells whether the page has a tool of a name, which then hides a browser tool of that name.
    pub fn parse(tool: &str, arguments: Value, page_has: impl Fn(&str) -> bool) -> Result<Self, RelayError> {
        if tool.starts_with(PREFIX) {
            return Ok(Self::CallDynamic { name: tool.into(), input: arguments });
        }
        // For a client that has not listed the browser tools.
        if tool == CALL_TOOL
            && let Some(inner) = arguments["name"].as_str()
            && inner.starts_with(CHROME)
            && definitions::find(inner).is_some()
            && !page_has(inner)
        {
            return Self::parse_own(inner, Arguments(&arguments).input()?);
        }
        Self::parse_own(tool, arguments)
    }

    fn parse_own(tool: &str, arguments: Value) -> Result<Self, RelayError> {
        let definition = definitions::find(tool).ok_or_else(|| RelayError::UnknownTool(tool.into()))?;
        Self::read(tool, Arguments(&definition.check(arguments)?))
    }

    fn read(tool: &str, given: Arguments<'_>) -> Result<Self, RelayError> {
        let wait = || Wait { texts: given.texts("waitForText"), timeout: given.timeout() };
        let author = |request| Self::Author { tool: tool.into(), request };
        Ok(match tool {
            OPEN_PAGE | "webmcp_open_site" => Self::Open {
                url: given.required("url")?,
                // webmcp-relay's clients may count from 0.
                page: given.count("pageIdx").map(|id| id.max(1)),
                wait: wait(),
            },
            "webmcp_refresh_tools" | "webmcp_list_tools" => {
                Self::ListTools { refresh: given.unless_false("refresh"), only: given.text("name") }
            }
            CALL_TOOL => Self::Call {
                name: given.either("name", "toolName").ok_or_else(|| RelayError::missing("name"))?,
                input: given.input()?,
            },
            "webmcp_search_registry" => Self::Search {
                query: given.either("query", "intent").unwrap_or_default(),
                limit: given.count("limit").filter(|limit| *limit > 0),
            },
            "webmcp_execute_registry_tool" => Self::Execute {
                id: given.either("id", "toolId").ok_or_else(|| RelayError::missing("id"))?,
                input: given.input()?,
                wait: wait(),
            },
            "webmcp_discover" => author(AuthorRequest::Discover { scope: given.text("scope") }),
            // `tool` and `code` are agent-webmcp's names.
            "webmcp_register_tool" => author(AuthorRequest::Register {
                spec: given.0.get("spec").or(given.0.get("tool")).cloned(),
                body: given.either("body", "code"),
                timeout: given.timeout(),
            }),
            "webmcp_unregister_tool" => author(AuthorRequest::Unregister {
                name: given.required("name")?,
                delete: given.flag("delete"),
            }),
            _ => Self::Chrome { tool: tool.into(), request: ChromeRequest::read(tool, given)? },
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_defined_tool_is_read() {
        let given = json!({
            "url": "", "name": "", "id": "", "uid": "", "from_uid": "", "to_uid": "", "value": "", "key": "", "text": "",
        });
        for tool in definitions::all() {
            assert!(Request::read(tool.name(), Arguments(&given)).is_ok(), "{}", tool.name());
        }
    }

    #[test]
    fn a_page_s_tool_hides_a_browser_tool_of_its_name() {
        let parse = |page_has| Request::parse(CALL_TOOL, json!({"name": "chrome_list_pages"}), |_| page_has);

        assert!(matches!(parse(false), Ok(Request::Chrome { request: ChromeRequest::Tabs(_), .. })));
        assert!(matches!(parse(true), Ok(Request::Call { .. })));
    }

    #[test]
    fn null_counts_as_left_out() {
        let arguments = json!({"name": null, "toolName": "add", "input": "{\"n\": 1}"});

        let Ok(Request::Call { name, input }) = Request::parse(CALL_TOOL, arguments, |_| false) else {
            panic!("it is no call");
        };

        assert_eq!(name, "add");
        assert_eq!(input, json!({"n": 1}));
    }
}
