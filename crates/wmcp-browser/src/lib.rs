//! Starts or attaches to Chromium, and offers its pages, live tools, calls and snapshots.
//! This is the only crate that knows the names of the DevTools protocol.

mod browser;
mod cdp;
mod error;
mod flags;
mod intercept;
mod locate;
mod login;
mod page;
mod process;
mod profile;
mod route;
mod transport;

pub use browser::{Browser, BrowserOptions};
pub use error::BrowserError;
pub use locate::{Channel, locate};
pub use login::StorageState;
pub use page::{
    Access, Accessible, Call, CallOptions, ConsoleMessage, Context, CustomTools, Element, Emulation,
    ForeignCall, FormIssue, History, LiveTool, Matches, Moment, NetworkRecord, OpenDialog, Page, PageOptions,
    PageReport, Rejection, Screenshot, Settling, Throttling, ToolEvent, Viewport, Watch,
};
pub use wmcp_types::recording::{Background, Cookie, Fact, FrameSnapshot, Observed, Request, Snapshot};
