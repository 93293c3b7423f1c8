//! The process that holds one open page.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::{mpsc, watch};
use wmcp_browser::{Browser, BrowserOptions};
use wmcp_os::socket::{Listener, Stream};
use wmcp_store::library::Library;
use wmcp_types::large::JsonText;
use wmcp_types::net::origin_of;
use wmcp_types::{OpenPage, Source};
use wmcp_verify::custom::Prover;
use wmcp_verify::{Secrets, Session, SessionOptions, SiteOptions};

use super::door::{Door, answer, hang_up, receive};
use super::error::{Failure, PageError};
use super::{Action, PageCopy, Request, process};
use crate::Workshop;

pub struct HoldOptions<'a> {
    pub browser: BrowserOptions,
    /// Its `call_timeout` holds for every request that names none.
    pub site: SiteOptions,
    pub workshop: Arc<Workshop>,
    /// The page closes when no request has used it for this long.
    pub idle: Duration,
    /// Names a served file by its path.
    pub localize: &'a dyn Fn(&mut Option<Source>),
}

/// Opens the page, gives its handle to [`start`](super::start), and serves it until it closes or `stop` returns.
pub async fn hold(options: &HoldOptions<'_>, stop: impl Future<Output = ()>) -> Result<(), PageError> {
    let door = Door::open().map_err(PageError::Start)?;
    let browser = Browser::start(options.browser.clone()).await?;
    let served = hold_in(&browser, &door, options, stop).await;
    browser.close().await;
    served
}

async fn hold_in(
    browser: &Browser,
    door: &Door,
    options: &HoldOptions<'_>,
    stop: impl Future<Output = ()>,
) -> Result<(), PageError> {
    let lasting = SessionOptions { lasting: true, ..SessionOptions::default() };
    let session = Session::open(browser, options.site.clone(), lasting).await?;
    let mut host = Host { handle: &door.handle, session, options };
    // If nobody hears the handle, nobody can use the page.
    if process::report(Ok(host.describe())).is_ok() {
        tokio::select! {
            biased;
            () = stop => {}
            () = host.serve(&door.listener) => {}
        }
    }
    host.session.close().await;
    Ok(())
}

struct Host<'a> {
    handle: &'a str,
    session: Session<'a>,
    options: &'a HoldOptions<'a>,
}

/// Takes requests in while the page is busy, so that it can still be described and closed.
#[derive(Clone)]
struct Reception {
    description: watch::Receiver<JsonText>,
    queue: mpsc::UnboundedSender<(Request, Stream)>,
    close: mpsc::Sender<()>,
}

impl Reception {
    async fn accept(self, listener: &Listener) {
        while let Ok(stream) = listener.accept().await {
            tokio::spawn(self.clone().take(stream));
        }
    }

    async fn take(self, stream: Stream) {
        let Some((request, stream)) = receive(stream).await else { return };
        match request.action {
            Action::Describe => {
                let description = self.description.borrow().clone();
                answer(stream, Ok(description)).await;
            }
            Action::Close => {
                answer(stream, Ok(JsonText::of(&()))).await;
                let _ = self.close.send(()).await;
            }
            _ => {
                let _ = self.queue.send((request, stream));
            }
        }
    }
}

impl Host<'_> {
    fn describe(&self) -> OpenPage {
        let page = self.session.page();
        let (reapplied, skipped) = self.options.workshop.applied(page);
        OpenPage {
            handle: self.handle.into(),
            url: page.url(),
            tool_count: page.tools().len(),
            headed: self.options.browser.headed,
            reapplied,
            skipped,
        }
    }

    /// Requests take turns, and only real work keeps the page from idling.
    async fn serve(&mut self, listener: &Listener) {
        let (describe, description) = watch::channel(JsonText::of(&self.describe()));
        let (queue, mut queued) = mpsc::unbounded_channel();
        let (close, mut closed) = mpsc::channel(1);
        let reception = Reception { description, queue, close };
        let idle = self.options.idle;
        let work = async {
            while let Ok(Some((request, mut stream))) = tokio::time::timeout(idle, queued.recv()).await {
                let is_copy = matches!(request.action, Action::Copy);
                let mut result = self.perform(request, hang_up(&mut stream)).await;
                let secrets = Secrets::default();
                if let Some(result) = result.as_mut().ok().filter(|result| !is_copy && secrets.are_in(result))
                {
                    let mut redacted = json!(result);
                    secrets.redact_result(&mut redacted);
                    *result = JsonText::of(&redacted);
                }
                describe.send_replace(JsonText::of(&self.describe()));
                // A browser that is gone takes the handle with it, and the client says so.
                if result.as_ref().is_err_and(|error| error.code() == "browser-lost") {
                    return;
                }
                tokio::spawn(answer(stream, result.map_err(Failure::from)));
            }
        };
        tokio::select! {
            () = reception.accept(listener) => {}
            () = work => {}
            _ = closed.recv() => {}
        }
    }

    /// `stop` returns if the command that asked has ended.
    async fn perform(
        &mut self,
        Request { action, terms, .. }: Request,
        stop: impl Future<Output = ()>,
    ) -> Result<JsonText, PageError> {
        let workshop = &self.options.workshop;
        if let Some(root) = terms.library {
            workshop.switch_to(Library::at(root));
        }
        let (site, session) = self.session.options_mut();
        site.call_timeout = terms.timeout_ms.map_or(self.options.site.call_timeout, Duration::from_millis);
        site.confirmed = terms.confirmed;
        session.accept_dialogs = terms.accept_dialogs;
        let site = site.clone();
        self.session.revive().await?;
        let page = self.session.page();
        Ok(match action {
            Action::Describe | Action::Close => JsonText::of(&()),
            Action::List(setup) => {
                let mut listing = self.session.prepare(&setup).await?;
                for tool in &mut listing.tools {
                    (self.options.localize)(&mut tool.source);
                }
                JsonText::of(&listing)
            }
            Action::Call(step) => JsonText::of(&self.session.call_unparsed(&step, false).await?),
            Action::Check(options) => {
                JsonText::of(&secrets_of(&site).redact_report(self.session.check(&options).await?))
            }
            Action::Copy => {
                let url = page.url();
                let is_own_origin = origin_of(&url) == origin_of(&site.url);
                JsonText::of(&PageCopy {
                    url,
                    state: page.storage().current().await?,
                    headers: if is_own_origin { site.headers } else { Vec::new() },
                    offline: self.options.browser.offline,
                    browser_args: self.options.browser.args.clone(),
                    library: workshop.library(),
                })
            }
            Action::Discover(scope) => JsonText::of(&page.custom_tools().discover(scope.as_deref()).await?),
            Action::Register(draft) => {
                let prover = Prover {
                    page,
                    timeout: site.call_timeout,
                    convention: &site.convention,
                    ignored: &site.ignored,
                };
                JsonText::of(&workshop.register_until(&prover, &draft, stop).await?)
            }
            Action::Unregister { name, delete } => {
                JsonText::of(&workshop.unregister(page, &name, delete).await?)
            }
        })
    }
}

fn secrets_of(site: &SiteOptions) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add_state(&site.state);
    if let Some(login) = &site.login {
        login.share_secrets(&mut secrets);
    }
    for (name, value) in &site.headers {
        secrets.add_header(name, value);
    }
    secrets
}
