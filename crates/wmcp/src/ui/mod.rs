//! `wmcp ui`: the inspector. One task owns the open page, and the server passes requests to it.

mod api;
mod audits;
mod http;

use std::cell::RefCell;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use indexmap::IndexSet;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use wmcp_browser::{Browser, BrowserOptions};
use wmcp_evals::model::{Model, ModelError};
use wmcp_types::Outcome;
use wmcp_verify::audit::AuditOptions;
use wmcp_verify::inspect::Inspection;
use wmcp_verify::{Replay, SiteOptions};

use self::api::Action;
use self::audits::Audits;
use self::http::{Asked, Door};
use crate::cli::{Common, UiArgs};
use crate::commands::copy;
use crate::commands::eval::models::Models;
use crate::error::CliError;
use crate::setup::{DEFAULT_TIMEOUT, Setup};
use crate::{output, serve, signals};

struct Inspector<'a> {
    args: &'a UiArgs,
    setup: &'a Setup<'a>,
    model: Option<Model>,
    audits: Audits,
    /// Those that were opened, those of `wmcp.toml`, and the demos.
    targets: RefCell<IndexSet<String>>,
    /// The way to the open page, which closes when this is replaced.
    current: RefCell<Option<mpsc::UnboundedSender<Errand>>>,
}

struct Open<'b> {
    /// From 1.
    number: u64,
    name: String,
    inspection: Inspection<'b>,
    replay: Replay,
}

/// An action, and the way back.
type Errand = (Action, oneshot::Sender<Result<Value, CliError>>);

pub async fn run(args: &UiArgs, common: &Common) -> Result<Outcome, CliError> {
    if args.target.is_none() && !common.headers.is_empty() {
        return Err(CliError::malformed(
            "--header",
            "the inspector can open any origin, and a header is for one",
            "Name that one as TARGET",
        ));
    }
    let mut setup = Setup::read(common)?;
    setup.headers_are_for.clone_from(&args.target);
    let model = match Models::new(&args.asking)?.open(args.model.as_deref()) {
        Err(CliError::Model(ModelError::NotSet)) => None,
        model => Some(model?),
    };
    let options = AuditOptions {
        allow_writes: args.allow_writes,
        allow_consequential: args.allow_consequential,
        screenshots: true,
        ..crate::auditing::default_options(&setup)
    };
    let demos = serve::DEMOS.dirs().map(|folder| format!("demo:{}", folder.path().display()));
    let inspector = Inspector {
        args,
        setup: &setup,
        model,
        audits: Audits::new(options),
        current: RefCell::default(),
        targets: RefCell::new(setup.config.targets.iter().cloned().chain(demos).collect()),
    };

    let server = wmcp_http::Server::on_loopback(args.port).await.map_err(CliError::Serve)?;
    let token = wmcp_http::random_token();
    let url = format!("{}/?token={token}", server.origin());
    let (requests, inbox) = mpsc::channel(64);
    let serve = async {
        if let Some(target) = &args.target {
            let (reply, opened) = oneshot::channel();
            let _ = requests.send(Asked(json!({"action": "open", "target": target}), reply)).await;
            opened.await.unwrap_or(Ok(Value::Null))?;
        }
        if common.json {
            output::print_json_line(&json!({"url": url}))
        } else {
            output::print(&format!("{url}\n"))
        }
        output::note("The inspector runs until Ctrl-C.\n");
        (!args.no_open && std::io::IsTerminal::is_terminal(&std::io::stdout())).then(|| output::open(&url));
        server.serve(http::router(Door { token, requests })).await.map_err(CliError::Serve)
    };
    let all = async {
        tokio::select! {
            never = inspector.audits.run(&setup) => match never {},
            () = inspector.dispatch(inbox) => Ok(()),
            served = serve => served,
        }
    };
    signals::until_signal(Box::pin(all)).await.transpose().map(|_| Outcome::Passed)
}

impl Inspector<'_> {
    /// Passes each request to the open page, or answers it if there is none.
    async fn dispatch(&self, mut inbox: mpsc::Receiver<Asked>) {
        let (mut tasks, mut number) = (FuturesUnordered::new(), 0);
        loop {
            let Asked(request, reply) = tokio::select! {
                Some(()) = tasks.next() => continue,
                Some(asked) = inbox.recv() => asked,
                else => return,
            };
            match (serde_json::from_value(request), &*self.current.borrow()) {
                (Err(error), _) => {
                    drop(reply.send(Err(CliError::malformed("the request", error, "Check its input"))))
                }
                (Ok(Action::Open { target }), _) => {
                    number += 1;
                    tasks.push(self.open(target, number, reply).boxed_local());
                }
                (Ok(action), Some(page)) => drop(page.send((action, reply))),
                (Ok(action), None) => tasks.push(self.respond((action, reply), None).boxed_local()),
            }
        }
    }

    async fn respond(&self, (action, reply): Errand, open: Option<&Open<'_>>) {
        drop(reply.send(self.answer(action, open).await));
    }

    /// A page that does not open leaves the one before as it was.
    async fn open(&self, name: String, number: u64, reply: oneshot::Sender<Result<Value, CliError>>) {
        let mut reply = Some(reply);
        let held =
            self.hold(&name, number, || drop(reply.take().map(|reply| reply.send(Ok(Value::Null))))).await;
        reply.map(|reply| reply.send(held.map(|()| Value::Null)));
    }

    /// Opens a page in a browser of its own, and serves it until another takes its place.
    async fn hold(&self, name: &str, number: u64, on_open: impl FnOnce()) -> Result<(), CliError> {
        let mut options = self.setup.browser_options([]);
        let (_served, mut target) = copy::open(name, self.setup, DEFAULT_TIMEOUT, &mut options).await?;
        // One profile cannot be open in two browsers.
        let browser = Browser::start(BrowserOptions { copy_profile: true, ..options }).await?;
        let held = async {
            // Looking at a page must not reset its server.
            let inspection = Inspection::open(&browser, SiteOptions { reset: None, ..target.site }).await?;
            target.replay.reset_first(false);
            self.targets.borrow_mut().shift_insert(0, target.name.clone());
            let (open, (sender, errands)) = (
                Open { number, name: target.name, inspection, replay: target.replay },
                mpsc::unbounded_channel(),
            );
            self.current.replace(Some(sender));
            on_open();
            self.serve(&open, errands).await;
            open.inspection.page().close().await;
            Ok(())
        };
        let held = held.await;
        browser.close().await;
        held
    }

    async fn serve(&self, open: &Open<'_>, mut errands: mpsc::UnboundedReceiver<Errand>) {
        let (mut answering, mut following) =
            (FuturesUnordered::new(), std::pin::pin!(open.inspection.follow_others()));
        loop {
            tokio::select! {
                never = &mut following => match never {},
                Some(()) = answering.next() => {}
                errand = errands.recv() => match errand {
                    Some(errand) => answering.push(self.respond(errand, Some(open))),
                    None => return,
                },
            }
        }
    }
}
