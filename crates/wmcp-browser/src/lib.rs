//! Starts or attaches to Chromium, and offers its pages, live tools, calls and snapshots.
//! This is the only crate that knows the names of the DevTools protocol.

mod browser;
mod cdp;
mod compat;
mod error;
mod flags;
mod intercept;
mod locate;
mod login;
mod options;
mod page;
mod process;
mod profile;
mod route;
mod running;
mod session_cookies;
mod state;
mod transport;

pub use browser::Browser;
pub use compat::{Background, Cookie, Fact, FrameSnapshot, Observed, Request, Snapshot};
pub use error::BrowserError;
pub use locate::{Channel, locate};
pub use login::StorageState;
pub use options::BrowserOptions;
pub use page::{
    Access, Accessible, Call, CallOptions, Context, Control, CustomTools, CustomToolset, Dialogs, Discovery,
    Display, Dom, Emulation, Faults, ForeignCalls, History, IdAttribute, Input, JavaScript, LaterWork, Link,
    Links, Logs, Matches, Moment, NavigationControl, OriginTrial, Page, PageOptions, PageReport, Rejection,
    Screenshot, Script, ServerAnswer, SessionHistory, Settling, Storage, Throttling, Timeline, Viewport,
    Watch,
};
pub use state::{
    ConsoleMessage, Element, ForeignCall, FormIssue, LiveTool, NetworkRecord, OpenDialog, OpenedWindow,
    RequestMatch, Stub, StubAnswer, ToolEvent,
};
