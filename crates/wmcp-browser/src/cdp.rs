//! A DevTools protocol client. Events reach their listener in order, before any later reply.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::BrowserError;

/// The deadline of a command that needs nothing from the page's own code.
pub(crate) const COMMAND_DEADLINE: Duration = Duration::from_secs(30);
/// The event that every listener receives when the connection ends.
pub(crate) const DISCONNECTED: &str = "wmcp.disconnected";

pub(crate) struct Event<'a> {
    pub session: Session,
    pub method: &'a str,
    pub params: Value,
    /// The text of its `output`, if that is too large to be among `params`.
    pub large_output: Option<&'a str>,
    /// Size of the message in bytes.
    pub size: usize,
}

impl<'a> Event<'a> {
    fn bare(session: Session, method: &'a str) -> Self {
        Self { session, method, params: Value::Null, large_output: None, size: 0 }
    }
}

pub(crate) type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;
type Answer = Result<Value, BrowserError>;

struct Waiter {
    session: String,
    method: &'static str,
    deliver: Box<dyn FnOnce(Answer) + Send>,
}

#[derive(Default)]
struct Routes {
    /// `None` once the connection has ended.
    outgoing: Option<mpsc::UnboundedSender<String>>,
    waiters: HashMap<u64, Waiter>,
    listeners: HashMap<String, Listener>,
    ending: String,
}

#[derive(Clone)]
pub(crate) struct Connection {
    routes: Arc<Mutex<Routes>>,
    last_id: Arc<AtomicU64>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A string field of a protocol message, or the empty string.
pub(crate) fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

/// Moves a field out of a message. Indexing would panic on one that is no object.
pub(crate) fn take(value: &mut Value, pointer: &str) -> Value {
    value.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}

impl Connection {
    /// A connection, and the messages that a transport must send for it.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<String>) {
        let (outgoing, messages) = mpsc::unbounded_channel();
        let routes = Routes { outgoing: Some(outgoing), ..Routes::default() };
        (Self { routes: Arc::new(Mutex::new(routes)), last_id: Arc::default() }, messages)
    }

    /// The session with this id. The empty id is the browser's own.
    pub fn session(&self, id: &str) -> Session {
        Session { connection: self.clone(), id: id.into() }
    }

    /// Takes one message from the transport. One that cannot be read ends the connection,
    /// because a lost event could make a verdict wrong.
    pub fn receive(&self, message: &str) {
        let (mut parsed, large_output) = match wmcp_types::large::parse_around(message, "/params/output") {
            Ok(read @ (Value::Object(_), _)) => read,
            Ok(_) => return self.close("it sent a message that is not an object"),
            Err(error) => return self.close(&format!("it sent a message that cannot be read ({error})")),
        };
        if let Some(id) = parsed["id"].as_u64() {
            let Some(waiter) = lock(&self.routes).waiters.remove(&id) else { return };
            return (waiter.deliver)(match parsed.get("error") {
                Some(error) => Err(BrowserError::Protocol {
                    method: waiter.method,
                    message: text(error, "message").into(),
                }),
                None => Ok(parsed["result"].take()),
            });
        }
        if let Some(error) = parsed.get("error") {
            return self.close(&format!("it could not read a command ({})", text(error, "message")));
        }
        let params = parsed["params"].take();
        let (session, method) = (text(&parsed, "sessionId"), text(&parsed, "method"));
        let detached = (method == "Target.detachedFromTarget").then(|| text(&params, "sessionId").to_owned());
        self.emit(Event {
            session: self.session(session),
            method,
            params,
            large_output,
            size: message.len(),
        });
        if method == "Inspector.targetCrashed" {
            self.fail_waiters(session);
        }
        if let Some(detached) = detached {
            self.emit(Event::bare(self.session(&detached), "Inspector.detached"));
            lock(&self.routes).listeners.remove(&detached);
            self.fail_waiters(&detached);
        }
    }

    fn emit(&self, event: Event<'_>) {
        let listener = lock(&self.routes).listeners.get(&*event.session.id).cloned();
        if let Some(listener) = listener {
            listener(event);
        }
    }

    fn fail_waiters(&self, session: &str) {
        let failed: Vec<_> =
            lock(&self.routes).waiters.extract_if(|_, waiter| waiter.session == session).collect();
        for (_, waiter) in failed {
            (waiter.deliver)(Err(BrowserError::PageGone));
        }
    }

    /// Ends the connection and fails everything that waits on it.
    pub fn close(&self, reason: &str) {
        let ended = {
            let mut routes = lock(&self.routes);
            if routes.outgoing.is_none() {
                return;
            }
            std::mem::replace(&mut *routes, Routes { ending: reason.into(), ..Routes::default() })
        };
        for (session, listener) in ended.listeners {
            listener(Event::bare(self.session(&session), DISCONNECTED));
        }
        for waiter in ended.waiters.into_values() {
            (waiter.deliver)(Err(BrowserError::Disconnected(reason.into())));
        }
    }

    /// Fails if the connection has ended.
    pub fn check(&self) -> Result<(), BrowserError> {
        let routes = lock(&self.routes);
        routes.outgoing.as_ref().map(|_| ()).ok_or_else(|| BrowserError::Disconnected(routes.ending.clone()))
    }
}

#[derive(Clone)]
pub(crate) struct Session {
    pub connection: Connection,
    pub id: Arc<str>,
}

/// Forgets a command whose caller has stopped waiting.
struct Forget(Connection, u64);

impl Drop for Forget {
    fn drop(&mut self) {
        let _waiter = lock(&self.0.routes).waiters.remove(&self.1);
    }
}

impl Session {
    pub fn listen(&self, listener: Listener) {
        lock(&self.connection.routes).listeners.insert(self.id.to_string(), listener);
    }

    fn write(
        &self,
        method: &'static str,
        params: Value,
        deliver: Option<Box<dyn FnOnce(Answer) + Send>>,
    ) -> u64 {
        let id = self.connection.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut message = json!({"id": id, "method": method});
        message["params"] = params;
        if !self.id.is_empty() {
            message["sessionId"] = json!(*self.id);
        }
        let message = message.to_string();
        let mut routes = lock(&self.connection.routes);
        let sent = routes.outgoing.as_ref().is_some_and(|outgoing| outgoing.send(message).is_ok());
        if let Some(deliver) = deliver.filter(|_| sent) {
            routes.waiters.insert(id, Waiter { session: self.id.to_string(), method, deliver });
        }
        id
    }

    /// Sends a command whose answer does not matter.
    pub fn post(&self, method: &'static str, params: Value) {
        self.write(method, params, None);
    }

    pub fn send(&self, method: &'static str, params: Value) -> impl Future<Output = Answer> + use<> {
        self.send_then(method, params, COMMAND_DEADLINE, |_| {})
    }

    pub fn send_within(
        &self,
        method: &'static str,
        params: Value,
        deadline: Duration,
    ) -> impl Future<Output = Answer> + use<> {
        self.send_then(method, params, deadline, |_| {})
    }

    /// Sends at once. `on_result` runs before any event that follows the answer is handled.
    pub fn send_then<F: FnOnce(&Value) + Send + 'static>(
        &self,
        method: &'static str,
        params: Value,
        deadline: Duration,
        on_result: F,
    ) -> impl Future<Output = Answer> + use<F> {
        let (sender, receiver) = oneshot::channel();
        let deliver = move |answer: Answer| {
            if let Ok(result) = &answer {
                on_result(result);
            }
            let _ = sender.send(answer);
        };
        let forget = Forget(self.connection.clone(), self.write(method, params, Some(Box::new(deliver))));
        async move {
            let forget = forget;
            match tokio::time::timeout(deadline, receiver).await {
                Ok(Ok(answer)) => answer,
                Ok(Err(_)) => {
                    forget.0.check().and(Err(BrowserError::Disconnected("it stopped reading".into())))
                }
                Err(_) => Err(BrowserError::NoAnswer { method, after: deadline }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_with_a_lone_surrogate_arrives() {
        let (connection, _messages) = Connection::new();
        let answer = connection.session("").send("Runtime.evaluate", json!({}));
        connection.receive(r#"{"id":1,"result":{"value":"\ud83d"}}"#);
        assert_eq!(answer.await.unwrap()["value"], "\u{fffd}");
    }

    #[tokio::test]
    async fn an_unreadable_message_fails_every_waiter() {
        let (connection, _messages) = Connection::new();
        let waiting = connection.session("a").send("Page.enable", json!({}));
        connection.receive("{\"id\":");
        assert!(matches!(waiting.await, Err(BrowserError::Disconnected(_))));
        assert!(matches!(
            connection.session("").send("Page.enable", json!({})).await,
            Err(BrowserError::Disconnected(_))
        ));
    }

    #[tokio::test]
    async fn a_detached_session_fails_only_its_own_waiters() {
        let (connection, _messages) = Connection::new();
        let gone = connection.session("a").send("Page.enable", json!({}));
        let kept = connection.session("b").send("Page.enable", json!({}));
        connection.receive(r#"{"method":"Target.detachedFromTarget","params":{"sessionId":"a"}}"#);
        connection.receive(r#"{"id":2,"sessionId":"b","result":{}}"#);
        assert!(matches!(gone.await, Err(BrowserError::PageGone)));
        assert!(kept.await.is_ok());
    }
}
