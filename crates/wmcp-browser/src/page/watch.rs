//! Records a page around a call. The reply is not known here.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use wmcp_types::Navigation;
use wmcp_types::recording::{Cookie, FrameSnapshot, Observed, Request, Snapshot};
use wmcp_types::text::decode;

use super::Page;
use super::logs::bytes_of;
use super::settle::{Goal, Settling};
use crate::BrowserError;
use crate::state::LiveTool;
use crate::state::journal::{Entry, Exchange, Mark};

/// Timers up to this long fire at least once while a page idles.
const IDLE_TIMERS_MS: u64 = 2000;
const IDLE_QUIET_PAGE: Duration = Duration::from_millis(10);
/// A server or a worker can change the page without any timer in it.
const IDLE_LIVE_PAGE: Duration = Duration::from_millis(1100);
const IDLE_GLIMPSE: Duration = Duration::from_millis(230);

const ANSWER_DEADLINE: Duration = Duration::from_secs(2);
const MAX_ANSWERS: usize = 40;
/// A page that takes longer to say whether it is at rest is not.
const PEEK_DEADLINE: Duration = Duration::from_millis(250);

/// A recording under way.
#[derive(Clone)]
pub struct Watch<'a> {
    page: &'a Page,
    before: Snapshot,
    since: Mark,
    /// The frames whose navigation would be the call's, with their documents.
    documents: Vec<(String, Option<u64>)>,
    /// It began the observed work, and so it ends it.
    owns_work: bool,
    /// It takes no snapshots.
    is_blind: bool,
}

impl Page {
    /// Starts recording. From here on, work that no older timer or request started is the call's.
    pub async fn watch(&self, tool: Option<&LiveTool>) -> Result<Watch<'_>, BrowserError> {
        self.begin_work().await;
        Ok(Watch { owns_work: true, ..self.watch_work(tool).await? })
    }

    /// The same with no snapshots: it waits for the call's work, and records only its requests and dialogs.
    pub async fn watch_requests(&self, tool: Option<&LiveTool>) -> Watch<'_> {
        self.begin_work().await;
        let since = self.state().journal.mark();
        Watch { owns_work: true, is_blind: true, ..self.watch_from(since, Snapshot::default(), tool) }
    }

    /// Starts recording within the work that `begin_work` began. Such recordings may overlap.
    pub async fn watch_work(&self, tool: Option<&LiveTool>) -> Result<Watch<'_>, BrowserError> {
        let since = self.state().journal.mark();
        let before = self.snapshot(true).await?;
        Ok(self.watch_from(since, before, tool))
    }

    fn watch_from(&self, since: Mark, before: Snapshot, tool: Option<&LiveTool>) -> Watch<'_> {
        let frames = [Some(&self.shared.target_id), tool.map(|tool| &tool.frame_id)];
        let documents =
            frames.into_iter().flatten().map(|id| (id.clone(), self.state().document_of(id))).collect();
        Watch { page: self, before, since, documents, owns_work: false, is_blind: false }
    }

    /// Records the page with no call, until each of its short timers has fired.
    pub async fn idle(&self) -> Result<Observed, BrowserError> {
        let spans = self.gather::<f64>("idleSpan", json!([IDLE_TIMERS_MS])).await;
        let longest = spans.into_iter().fold(0.0, f64::max).min(IDLE_TIMERS_MS as f64);
        let mut span =
            if longest > 0.0 { Duration::from_millis(longest as u64 + 60) } else { IDLE_QUIET_PAGE };
        if self.state().has_live_sources() {
            span = span.max(IDLE_LIVE_PAGE);
        }
        let watch = self.watch(None).await?;
        let end = tokio::time::Instant::now() + span;
        let mut glimpses = Vec::new();
        while tokio::time::Instant::now() + IDLE_GLIMPSE < end {
            tokio::time::sleep(IDLE_GLIMPSE).await;
            glimpses.extend(self.glimpse().await);
        }
        tokio::time::sleep_until(end).await;
        if span > IDLE_QUIET_PAGE {
            let _ = self.run_in_main::<Value>("twoFrames", json!([])).await;
        }
        Ok(watch.conclude(glimpses, Vec::new()).await)
    }

    /// What servers answered to the data that scripts sent, by request id.
    async fn answers_since(&self, since: Mark) -> HashMap<String, String> {
        let ask = |id: &String| {
            let (id, asked) = (
                id.clone(),
                self.shared.session.send_within(
                    "Network.getResponseBody",
                    json!({"requestId": id}),
                    ANSWER_DEADLINE,
                ),
            );
            async move { Some((id, decode(&bytes_of(&asked.await.ok()?, "body")?))) }
        };
        let asked: Vec<_> = {
            let state = self.state();
            let sent = state.journal.exchanges(since).filter(|exchange| {
                exchange.is_sent_data() && exchange.is_from_script() && exchange.request.status.is_some()
            });
            sent.take(MAX_ANSWERS).map(|exchange| ask(&exchange.id)).collect()
        };
        futures_util::future::join_all(asked).await.into_iter().flatten().collect()
    }

    /// What the page holds now. Reading IndexedDB is the slow part.
    pub async fn snapshot(&self, with_databases: bool) -> Result<Snapshot, BrowserError> {
        self.read(with_databases, true).await
    }

    /// What it shows now, without its storage.
    pub(super) async fn glimpse(&self) -> Option<Snapshot> {
        self.read(false, false).await.ok()
    }

    async fn read(&self, with_databases: bool, with_storage: bool) -> Result<Snapshot, BrowserError> {
        let (frames, cookies) = tokio::join!(
            self.run_everywhere::<FrameSnapshot>(
                "snapshot",
                json!([with_databases, with_storage, self.shared.options.ignored_selectors])
            ),
            self.storage().cookies()
        );
        let mut snapshot = Snapshot::default();
        let state = self.state();
        for (id, read) in frames {
            let is_main = id == state.main_id;
            match (read, state.frames.get(&id)) {
                (Ok(read), Some(frame)) => {
                    // An error page has an address of the browser's own.
                    let url = if read.url.starts_with("chrome-error:") {
                        frame.url.clone()
                    } else {
                        read.url.clone()
                    };
                    snapshot.frames.push(FrameSnapshot {
                        id,
                        is_main,
                        url,
                        document: frame.document,
                        origin: frame.origin.clone(),
                        ..read
                    });
                }
                (Err(error), _) if is_main => return Err(error),
                _ => snapshot.unread_frames.push(id),
            }
        }
        // The user's other tabs share the browser's own context.
        let hosts: Vec<String> = state
            .origins
            .iter()
            .filter_map(|origin| Some(url::Url::parse(origin).ok()?.host_str()?.to_owned()))
            .collect();
        let ours = |cookie: &Cookie| {
            self.shared.context_id.is_some()
                || hosts.iter().any(|host| host.ends_with(cookie.domain.trim_start_matches('.')))
        };
        snapshot.cookies = cookies?
            .into_iter()
            .filter_map(|cookie| serde_json::from_value(cookie).ok())
            .filter(ours)
            .collect();
        Ok(snapshot)
    }
}

impl Watch<'_> {
    /// Forgets what has changed so far, though not the work that is under way. True if data was sent already.
    pub async fn restart(&mut self) -> Result<bool, BrowserError> {
        self.before = self.page.snapshot(true).await?;
        Ok(self.page.state().journal.exchanges(self.since).any(Exchange::may_write))
    }

    /// What has been recorded so far, unless work is under way. The recording goes on.
    /// Work that the page scripts cannot track, as in `crypto.subtle`, shows only when it is finished.
    pub async fn peek(&self) -> Option<Observed> {
        if !tokio::time::timeout(PEEK_DEADLINE, self.page.is_at_rest(self.since)).await.ok()? {
            return None;
        }
        Some(Self { owns_work: false, ..self.clone() }.conclude(Vec::new(), Vec::new()).await)
    }

    /// Waits for the call's work to end, then stops recording.
    pub async fn finish(self, settling: Settling) -> Observed {
        let page = self.page;
        let settle = || async {
            page.tell_frames("replied").await;
            page.settle(
                self.since,
                if self.is_blind && settling == Settling::Throwaway {
                    Goal::Unseen
                } else {
                    Goal::Call(settling)
                },
            )
            .await
        };
        let mut gaps = Vec::new();
        if page.is_alive() && page.break_loop(&page.shared.session).await {
            gaps.push(LOOP_STOPPED.to_owned());
        }
        let mut settled = settle().await;
        if matches!(settled, Err(BrowserError::NoAnswer { .. }))
            && page.break_loop(&page.shared.session).await
        {
            gaps.push(LOOP_STOPPED.to_owned());
            settled = settle().await;
        }
        let settled = settled.unwrap_or_default();
        if settled.cut_short {
            gaps.push("the page was still at work when it was last read".into());
        }
        if settled.left_pending {
            gaps.push("the call's timers and frames were not waited for".into());
        }
        self.conclude(settled.glimpses, gaps).await
    }

    async fn conclude(self, glimpses: Vec<Snapshot>, mut gaps: Vec<String>) -> Observed {
        let Self { page, before, since, documents, owns_work, is_blind } = self;
        let after = if is_blind { Ok(None) } else { page.snapshot(true).await.map(Some) };
        let after = after
            .map_err(|error| gaps.push(format!("the page could not be read after the call: {error}")))
            .unwrap_or_default();
        // The pulse knows whose these are. A later request came too late to have shaped the reply.
        let early_requests = page.state().journal.exchanges(since).count();
        let mut pulse = page.pulse(0, false).await.unwrap_or_default();
        if owns_work {
            page.tell_frames("end").await;
        }
        let mut answers = page.answers_since(since).await;

        let state = page.state();
        if state.journal.overflowed_since(since) {
            gaps.push("the page made too many requests to list them all".into());
        }
        let attributed: Vec<(&Exchange, bool)> = state
            .journal
            .exchanges(since)
            .map(|exchange| (exchange, pulse.claims(&exchange.request)))
            .collect();
        let exchanges = || attributed.iter().copied();
        let requests = exchanges()
            .filter(|(exchange, _)| exchange.is_sent_data())
            .map(|(exchange, background)| Request {
                background,
                answer: answers.remove(&exchange.id).unwrap_or_default(),
                ..exchange.request.clone()
            })
            .collect();
        let fetched = exchanges()
            .filter(|(exchange, is_background)| !exchange.is_sent_data() && !is_background)
            .map(|(exchange, _)| exchange.request.url.clone())
            .collect();
        let asked = exchanges()
            .take(early_requests)
            .filter(|(exchange, is_background)| exchange.asks_server() && !is_background)
            .map(|(exchange, _)| Request { body: String::new(), ..exchange.request.clone() })
            .collect();
        let dialogs = state
            .journal
            .since(since)
            .filter_map(|entry| if let Entry::Dialog(dialog) = entry { Some(dialog.clone()) } else { None });
        let moved = documents.iter().find_map(|(id, document)| {
            state.frames.get(id).filter(|frame| Some(frame.document) != *document && !frame.crashed)
        });
        Observed {
            before,
            glimpses,
            after,
            requests,
            fetched,
            asked,
            dialogs: dialogs.take(20).collect(),
            navigation: moved
                .filter(|_| !state.gone)
                .map(|frame| Navigation { url: frame.url.clone(), http_status: frame.http_status }),
            page_errors: state.journal.errors(since),
            submitted: state.journal.submitted(since).cloned(),
            markers: if is_blind { pulse.markers } else { Vec::new() },
            gaps,
        }
    }
}

const LOOP_STOPPED: &str = "the page ran into a loop after the reply, so its script was stopped";
