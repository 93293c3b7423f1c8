//! The requests of the browser tools, under chrome-devtools-mcp's names and arguments.

use std::time::Duration;

use wmcp_browser::History;

use super::arguments::Arguments;
use super::definitions::CHROME;
use crate::RelayError;
use crate::tabs::PageId;

/// Each argument of `emulate` that sets a media feature, and that feature.
const MEDIA: [(&str, &str); 4] = [
    ("colorScheme", "prefers-color-scheme"),
    ("forcedColors", "forced-colors"),
    ("prefersContrast", "prefers-contrast"),
    ("prefersReducedMotion", "prefers-reduced-motion"),
];

pub(crate) enum ChromeRequest {
    Tabs(TabsCommand),
    Page { page: Option<PageId>, command: PageCommand },
}

/// Its result lists the tabs.
pub(crate) enum TabsCommand {
    List { page: Option<PageId> },
    New { url: String, context_name: Option<String>, background: bool, timeout: Option<Duration> },
    Select { page: Option<PageId>, bring_to_front: bool },
    Close { page: PageId },
    Navigate(Navigate),
}

pub(crate) struct Navigate {
    pub page: Option<PageId>,
    /// In place of `url`.
    pub history: Option<History>,
    pub url: Option<String>,
    pub init_script: Option<String>,
    /// Stay on a page that warns of unsaved changes.
    pub heed_before_unload: bool,
    pub timeout: Option<Duration>,
}

pub(crate) enum PageCommand {
    ListConsole { filter: LogFilter, with_stacks: bool },
    ConsoleMessage { id: Option<u64> },
    ListNetwork(LogFilter),
    NetworkRequest { id: Option<u64>, request_file: Option<String>, response_file: Option<String> },
    HandleDialog { accept: bool, prompt: Option<String>, with_snapshot: bool },
    Evaluate(Evaluate),
    Snapshot(Outline),
    Screenshot(Capture),
    Emulate(Emulate),
    WaitFor { texts: Vec<String>, only_visible: bool, timeout: Option<Duration> },
    Act { action: Action, with_snapshot: bool },
}

/// Elements are named by their uids in the latest snapshot.
pub(crate) enum Action {
    Click { uid: String, double: bool },
    Hover { uid: String },
    Drag { from: String, to: String },
    Press { key: String },
    Fill(Field),
    FillForm(Vec<Field>),
    Type { text: String, submit_keys: Vec<String> },
    Upload { uid: String, files: Vec<String> },
}

pub(crate) struct Field {
    pub uid: String,
    pub value: String,
}

pub(crate) struct LogFilter {
    /// Empty for all.
    pub kinds: Vec<String>,
    /// Also those from before the last navigation.
    pub with_old: bool,
    pub paging: Paging,
}

#[derive(Default)]
pub(crate) struct Paging {
    pub size: Option<usize>,
    pub index: usize,
}

/// What is wanted of a snapshot. By default, all of it.
#[derive(Default)]
pub(crate) struct Outline {
    pub verbose: bool,
    /// The element to show, with what it holds.
    pub uid: Option<String>,
    pub selector: Option<String>,
    pub query: Option<String>,
    pub paging: Paging,
    pub file: Option<String>,
}

pub(crate) struct Evaluate {
    pub source: Option<String>,
    /// In place of `source`.
    pub source_file: Option<String>,
    /// The source is any code, and not a function.
    pub is_script: bool,
    pub uids: Vec<String>,
    /// Wait for the requests that it starts.
    pub settle: bool,
    /// `accept`, `dismiss`, or the text for a prompt.
    pub dialog_action: Option<String>,
    pub file: Option<String>,
}

pub(crate) struct Capture {
    pub format: String,
    pub quality: Option<u8>,
    pub uid: Option<String>,
    pub full_page: bool,
    pub file: Option<String>,
}

/// What is `None` stays as it is, and an empty text ends an emulation.
pub(crate) struct Emulate {
    pub size: Option<(u64, u64)>,
    pub viewport: Option<String>,
    pub geolocation: Option<String>,
    pub headers: Option<String>,
    pub network: Option<String>,
    pub cpu_slowdown: Option<f64>,
    pub user_agent: Option<String>,
    /// Media features and their values.
    pub media: Vec<(&'static str, String)>,
}

impl ChromeRequest {
    pub(super) fn read(tool: &str, given: Arguments<'_>) -> Result<Self, RelayError> {
        let page = given.page()?;
        let command = match tool.trim_start_matches(CHROME) {
            "list_pages" => TabsCommand::List { page },
            "new_page" => TabsCommand::New {
                url: given.required("url")?,
                context_name: given.text("isolatedContext"),
                background: given.flag("background"),
                timeout: given.timeout(),
            },
            "select_page" => TabsCommand::Select { page, bring_to_front: given.flag("bringToFront") },
            "close_page" => TabsCommand::Close { page: page.unwrap_or_default() },
            "navigate_page" => TabsCommand::Navigate(Navigate::read(page, given)),
            name => return Ok(Self::Page { page, command: PageCommand::read(name, given)? }),
        };
        Ok(Self::Tabs(command))
    }
}

impl Navigate {
    fn read(page: Option<PageId>, given: Arguments<'_>) -> Self {
        let history = match given.text("type").as_deref() {
            Some("back") => Some(History::Back),
            Some("forward") => Some(History::Forward),
            Some("reload") => Some(History::Reload { ignore_cache: given.flag("ignoreCache") }),
            _ => None,
        };
        Self {
            page,
            history,
            url: given.text("url"),
            init_script: given.text("initScript").filter(|source| !source.is_empty()),
            heed_before_unload: given.is("handleBeforeUnload", "dismiss"),
            timeout: given.timeout(),
        }
    }
}

impl PageCommand {
    fn read(name: &str, given: Arguments<'_>) -> Result<Self, RelayError> {
        let with_snapshot = given.flag("includeSnapshot");
        let file = given.text("filePath");
        let paging = || Paging {
            size: given.count("pageSize").map(|size| size as usize),
            index: given.count("pageIdx").unwrap_or(0) as usize,
        };
        let filter = |kinds, with_old| LogFilter {
            kinds: given.texts(kinds),
            with_old: given.flag(with_old),
            paging: paging(),
        };
        Ok(match name {
            "list_console_messages" => Self::ListConsole {
                filter: filter("types", "includePreservedMessages"),
                with_stacks: given.flag("includeStackTraces"),
            },
            "get_console_message" => Self::ConsoleMessage { id: given.count("msgid") },
            "list_network_requests" => Self::ListNetwork(filter("resourceTypes", "includePreservedRequests")),
            "get_network_request" => Self::NetworkRequest {
                id: given.count("reqid"),
                request_file: given.text("requestFilePath"),
                response_file: given.text("responseFilePath"),
            },
            "handle_dialog" => Self::HandleDialog {
                accept: given.is("action", "accept"),
                prompt: given.text("promptText"),
                with_snapshot,
            },
            "evaluate_script" => Self::Evaluate(Evaluate {
                source: given.text("function"),
                source_file: given.text("sourcePath"),
                is_script: given.is("format", "script"),
                uids: given.texts("args"),
                settle: given.unless_false("waitForStableDom"),
                dialog_action: given.text("dialogAction"),
                file,
            }),
            "take_snapshot" => Self::Snapshot(Outline {
                verbose: given.flag("verbose"),
                uid: given.text("uid"),
                selector: given.text("selector"),
                query: given.text("query"),
                paging: paging(),
                file,
            }),
            "take_screenshot" => Self::Screenshot(Capture {
                format: given.text("format").unwrap_or_else(|| "png".into()),
                quality: given.count("quality").and_then(|quality| quality.try_into().ok()),
                uid: given.text("uid"),
                full_page: given.flag("fullPage"),
                file,
            }),
            "resize_page" | "emulate" => Self::Emulate(Emulate::read(given)),
            "wait_for" => Self::WaitFor {
                texts: given.texts("text"),
                only_visible: given.flag("visible"),
                timeout: given.timeout(),
            },
            _ => Self::Act { action: Action::read(name, given)?, with_snapshot },
        })
    }
}

impl Action {
    fn read(name: &str, given: Arguments<'_>) -> Result<Self, RelayError> {
        Ok(match name {
            "click" => Self::Click { uid: given.required("uid")?, double: given.flag("dblClick") },
            "hover" => Self::Hover { uid: given.required("uid")? },
            "drag" => Self::Drag { from: given.required("from_uid")?, to: given.required("to_uid")? },
            "press_key" => Self::Press { key: given.required("key")? },
            "fill" => Self::Fill(Field::read(given)?),
            "fill_form" => {
                let elements = given.0["elements"].as_array().into_iter().flatten();
                Self::FillForm(elements.map(Arguments).map(Field::read).collect::<Result<_, _>>()?)
            }
            "type_text" => {
                Self::Type { text: given.required("text")?, submit_keys: given.texts("submitKey") }
            }
            "upload_file" => Self::Upload {
                uid: given.required("uid")?,
                files: [given.texts("filePaths"), given.texts("filePath")].concat(),
            },
            _ => return Err(RelayError::UnknownTool(name.into())),
        })
    }
}

impl Field {
    fn read(given: Arguments<'_>) -> Result<Self, RelayError> {
        Ok(Self { uid: given.required("uid")?, value: given.required("value")? })
    }
}

impl Emulate {
    fn read(given: Arguments<'_>) -> Self {
        Self {
            size: given.count("width").zip(given.count("height")),
            viewport: given.text("viewport"),
            geolocation: given.text("geolocation"),
            headers: given.text("extraHttpHeaders"),
            network: given.text("networkConditions"),
            cpu_slowdown: given.number("cpuThrottlingRate"),
            user_agent: given.text("userAgent"),
            media: MEDIA
                .into_iter()
                .filter_map(|(name, feature)| Some((feature, given.text(name)?)))
                .collect(),
        }
    }
}
