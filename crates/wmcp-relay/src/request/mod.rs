//! A call of an MCP tool, checked and read into a value. Only this folder knows the names of tools and arguments.

mod arguments;
pub(crate) mod chrome;
pub(crate) mod definitions;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use self::arguments::Arguments;
use self::chrome::ChromeRequest;
use crate::RelayError;
use crate::kept::Reading;
use crate::selection::Selection;
use crate::tabs::PageId;
use crate::tabs::catalog::PREFIX;

pub(crate) const OPEN_PAGE: &str = "open_page";
pub(crate) const RUN_SCRIPT: &str = "webmcp_run_script";
pub(crate) const EXECUTE: &str = "webmcp_execute_registry_tool";
const CALL_TOOL: &str = "webmcp_call_tool";

pub(crate) enum Request {
    Open {
        url: String,
        page: Option<PageId>,
        wait: Wait,
    },
    /// The relay's own tools that this name stands for.
    Describe {
        tool: String,
    },
    RunScript {
        code: String,
        timeout: Option<Duration>,
    },
    ReadResult(Reading),
    ListTools {
        page: Option<PageId>,
        refresh: bool,
        only: Option<String>,
    },
    /// By the name that the page gave it.
    Call {
        page: Option<PageId>,
        name: String,
        input: Value,
        timeout: Option<Duration>,
    },
    /// By its name as an MCP tool.
    CallDynamic {
        page: Option<PageId>,
        name: String,
        input: Value,
    },
    Search {
        query: String,
        limit: Option<u64>,
    },
    Execute {
        page: Option<PageId>,
        id: String,
        input: Value,
        wait: Wait,
    },
    Author {
        page: Option<PageId>,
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
    Read {
        name: String,
    },
    Reprove {
        name: String,
        timeout: Option<Duration>,
    },
}

/// What a request's meaning depends on.
pub(crate) trait Pages {
    /// Whether the page has a tool of this name, which then hides the relay's own.
    fn has_tool(&self, page: Option<PageId>, name: &str) -> bool;
    /// Whether the listed tool of this name has a field of its own that is called `pageId`.
    fn takes_page_id(&self, dynamic_name: &str) -> bool;
}

impl Pages for Arc<Selection> {
    fn has_tool(&self, page: Option<PageId>, name: &str) -> bool {
        self.find(page)
            .is_ok_and(|tab| tab.last_catalog().tools.iter().any(|tool| tool.live.tool.name == name))
    }

    fn takes_page_id(&self, dynamic_name: &str) -> bool {
        let tool = self.current().and_then(|tab| tab.last_catalog().dynamically_named(dynamic_name));
        tool.is_some_and(|tool| tool.fields().is_some_and(|fields| fields.contains_key("pageId")))
    }
}

impl Request {
    pub fn parse(tool: &str, mut arguments: Value, pages: &impl Pages) -> Result<Self, RelayError> {
        if tool.starts_with(PREFIX) {
            let names_page = arguments["pageId"].is_number() && !pages.takes_page_id(tool);
            let page = if names_page { Arguments(&arguments).page()? } else { None };
            if let Some(input) = arguments.as_object_mut().filter(|_| names_page) {
                input.shift_remove("pageId");
            }
            return Ok(Self::CallDynamic { page, name: tool.into(), input: arguments });
        }
        // The relay's own tools can be called and described by name, for a client that has not listed them.
        let is_own =
            |page, name: &str| definitions::named_by(name).next().is_some() && !pages.has_tool(page, name);
        match Self::parse_own(tool, arguments)? {
            Self::Call { page, name, mut input, timeout }
                if name != CALL_TOOL && definitions::find(&name).is_some() && is_own(page, &name) =>
            {
                let timeout = timeout.map(|timeout| timeout.as_millis() as u64);
                for (argument, given) in [("pageId", page), ("timeout", timeout)] {
                    match (given, &input[argument]) {
                        (Some(given), Value::Null) => input[argument] = given.into(),
                        (Some(given), inner) if *inner != given => {
                            return Err(RelayError::Arguments(format!(
                                "`{argument}` is given twice, with two values"
                            )));
                        }
                        _ => {}
                    }
                }
                Self::parse(&name, input, pages)
            }
            Self::ListTools { page, only: Some(tool), .. } if is_own(page, &tool) => {
                Ok(Self::Describe { tool })
            }
            request => Ok(request),
        }
    }

    fn parse_own(tool: &str, arguments: Value) -> Result<Self, RelayError> {
        let definition = definitions::find(tool).ok_or_else(|| RelayError::UnknownTool(tool.into()))?;
        Self::read(tool, Arguments(&definition.check(arguments)?))
    }

    fn read(tool: &str, given: Arguments<'_>) -> Result<Self, RelayError> {
        let wait = || Wait { texts: given.texts("waitForText"), timeout: given.timeout() };
        let page = given.page()?;
        let author = |request| Self::Author { page, tool: tool.into(), request };
        Ok(match tool {
            OPEN_PAGE | "webmcp_open_site" => Self::Open {
                url: given.required("url")?,
                // webmcp-relay's clients may count from 0.
                page: page.or(given.count("pageIdx").map(|id| id.max(1))),
                wait: wait(),
            },
            "webmcp_refresh_tools" | "webmcp_list_tools" => {
                Self::ListTools { page, refresh: given.unless_false("refresh"), only: given.text("name") }
            }
            CALL_TOOL => Self::Call {
                name: given.either("name", "toolName").ok_or_else(|| RelayError::missing("name"))?,
                input: given.input()?,
                page,
                timeout: given.timeout(),
            },
            RUN_SCRIPT => Self::RunScript { code: given.required("code")?, timeout: given.timeout() },
            "webmcp_read_result" => Self::ReadResult(Reading {
                id: given.required("resultId")?,
                pointer: given.text("pointer").unwrap_or_default(),
                offset: given.count("offset").unwrap_or(0) as usize,
            }),
            "webmcp_search_registry" => Self::Search {
                query: given.either("query", "intent").unwrap_or_default(),
                limit: given.count("limit").filter(|limit| *limit > 0),
            },
            EXECUTE => Self::Execute {
                page,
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
            "webmcp_read_tool" => author(AuthorRequest::Read { name: given.required("name")? }),
            "webmcp_reprove_tool" => {
                author(AuthorRequest::Reprove { name: given.required("name")?, timeout: given.timeout() })
            }
            _ => Self::Chrome { tool: tool.into(), request: ChromeRequest::read(tool, given)? },
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Gives the same answer to every question.
    struct Always(bool);

    impl Pages for Always {
        fn has_tool(&self, _: Option<PageId>, _: &str) -> bool {
            self.0
        }

        fn takes_page_id(&self, _: &str) -> bool {
            self.0
        }
    }

    #[test]
    fn a_page_id_goes_to_the_relay_unless_the_tool_takes_one() {
        let parse = |takes| match Request::parse("webmcp_tool_go", json!({"pageId": 2}), &Always(takes)) {
            Ok(Request::CallDynamic { page, input, .. }) => (page, input),
            _ => panic!("it is no call"),
        };

        assert_eq!(parse(false), (Some(2), json!({})));
        assert_eq!(parse(true), (None, json!({"pageId": 2})));
    }

    #[test]
    fn an_argument_that_would_be_ignored_is_refused() {
        for (arguments, cause) in [
            (json!({"name": "add", "pageID": 2}), "Did you mean `pageId`"),
            (json!({"name": "add", "arguments": {}}), "It takes: name"),
            (json!({"name": "add", "pageId": 1.5}), "no page 1.5"),
            (json!({"name": "chrome_click", "input": {"uid": "1", "force": true}}), "`force`"),
            (json!({"name": "chrome_click", "pageId": 1, "input": {"uid": "1", "pageId": 2}}), "twice"),
        ] {
            let refusal = Request::parse(CALL_TOOL, arguments, &Always(false)).err().unwrap().to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }

    #[test]
    fn every_defined_tool_is_read() {
        let given = json!({
            "url": "", "name": "", "id": "", "uid": "", "from_uid": "", "to_uid": "", "value": "", "key": "", "text": "",
            "code": "", "resultId": "",
        });
        for tool in definitions::all() {
            assert!(Request::read(tool.name(), Arguments(&given)).is_ok(), "{}", tool.name());
        }
    }

    #[test]
    fn a_page_s_tool_hides_a_browser_tool_of_its_name() {
        let parse =
            |page_has| Request::parse(CALL_TOOL, json!({"name": "chrome_list_pages"}), &Always(page_has));

        assert!(matches!(parse(false), Ok(Request::Chrome { request: ChromeRequest::Tabs(_), .. })));
        assert!(matches!(parse(true), Ok(Request::Call { .. })));
    }

    #[test]
    fn null_counts_as_left_out() {
        let arguments = json!({"name": null, "toolName": "add", "input": "{\"n\": 1}"});

        let Ok(Request::Call { name, input, .. }) = Request::parse(CALL_TOOL, arguments, &Always(false))
        else {
            panic!("it is no call");
        };

        assert_eq!(name, "add");
        assert_eq!(input, json!({"n": 1}));
    }
}
