//! Reaches an open page by its handle.

use std::fs::File;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use wmcp_os::{files, socket};
use wmcp_schema::regex;
use wmcp_types::large::{self, JsonText};
use wmcp_types::{CallResult, Step};

use super::error::{Failure, PageError};
use super::{Action, Record, Request, Terms, records};

const CLOSING: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Handle {
    pub name: String,
    pub terms: Terms,
}

impl Handle {
    /// `None` if the text is some other kind of target.
    pub fn named(text: &str, terms: Terms) -> Option<Self> {
        regex!("^s_[0-9a-f]{12}$").is_match(text).then(|| Self { name: text.into(), terms })
    }

    pub fn required(text: &str, terms: Terms) -> Result<Self, PageError> {
        Self::named(text, terms).ok_or_else(|| PageError::NotAHandle(text.into()))
    }

    /// Those whose process lives. The records of the others are removed.
    pub fn all() -> Result<Vec<Self>, PageError> {
        let entries = std::fs::read_dir(records()?).into_iter().flatten().flatten();
        let mut handles: Vec<Self> = entries
            .filter_map(|file| {
                Self::named(file.file_name().to_str()?.strip_suffix(".json")?, Terms::default())
            })
            .collect();
        handles.retain(|handle| handle.record().is_ok());
        handles.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(handles)
    }

    fn dead(&self) -> PageError {
        PageError::DeadHandle(self.name.clone())
    }

    fn record(&self) -> Result<Record, PageError> {
        let path = records()?.join(format!("{}.json", self.name));
        let file = File::open(&path).map_err(|_| self.dead())?;
        let record: Record = serde_json::from_reader(&file).map_err(|_| self.dead())?;
        if files::is_free(&file) {
            let _ = std::fs::remove_file(path);
            socket::remove(&record.socket);
            return Err(self.dead());
        }
        Ok(record)
    }

    pub async fn ask<T: DeserializeOwned>(&self, action: Action) -> Result<T, PageError> {
        self.result_of(wmcp_types::json::parse(&self.exchange(action).await?).ok())
    }

    /// A large output stays in the reply's `large_output`.
    pub async fn call(&self, step: &Step) -> Result<CallResult, PageError> {
        let line = self.exchange(Action::Call(step.clone())).await?;
        let (answer, large_output) = large::parse_around(&line, "/Ok/output").ok().unzip();
        let mut result: CallResult = self.result_of(answer)?;
        if let Some(whole) = large_output.flatten() {
            result.reply.output = large::outline(whole);
            result.reply.large_output = Some(JsonText::new(whole));
        }
        Ok(result)
    }

    async fn exchange(&self, action: Action) -> Result<String, PageError> {
        let request =
            Request { version: env!("CARGO_PKG_VERSION").into(), action, terms: self.terms.clone() };
        let address = self.record()?.socket;
        let exchange = async {
            let mut stream = BufReader::new(socket::connect(&address).await?);
            stream.write_all(format!("{}\n", serde_json::json!(request)).as_bytes()).await?;
            stream.lines().next_line().await
        };
        exchange.await.ok().flatten().ok_or_else(|| self.dead())
    }

    fn result_of<T: DeserializeOwned>(&self, answer: Option<Value>) -> Result<T, PageError> {
        let answer = answer.and_then(|answer| serde_json::from_value::<Result<T, Failure>>(answer).ok());
        Ok(answer.ok_or_else(|| self.dead())??)
    }

    /// Returns once its process and its browser have ended.
    pub async fn close(&self) -> Result<(), PageError> {
        self.ask::<()>(Action::Close).await?;
        let started = std::time::Instant::now();
        while self.record().is_ok() && started.elapsed() < CLOSING {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}
