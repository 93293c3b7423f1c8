//! Runs an observer module in a blank page of its own, so it needs no Node and shares nothing with the page under test.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use wmcp_browser::{Browser, BrowserError, Page, PageOptions};
use wmcp_types::Step;

use crate::error::VerifyError;

const HOST: &str = include_str!("module-host.js");
const OBSERVATION_DEADLINE: Duration = Duration::from_secs(60);

/// What the module needs next.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Need {
    Evaluate(String),
    Goto(String),
    /// Only the page's current address.
    Url(()),
    Done(Value),
    Failed(String),
}

pub(super) struct ModuleHost {
    page: Page,
}

impl ModuleHost {
    pub async fn load(browser: &Browser, source: &str) -> Result<Self, VerifyError> {
        let host = Self { page: browser.new_page(PageOptions::default()).await? };
        host.run(HOST).await?;
        host.run(&format!("loadObserver({})", json!(source))).await?;
        Ok(host)
    }

    async fn run(&self, expression: &str) -> Result<Value, VerifyError> {
        self.page.javascript().evaluate(expression, OBSERVATION_DEADLINE).await.map_err(|error| match error {
            BrowserError::Threw(thrown) => {
                VerifyError::Module(thrown.lines().next().unwrap_or_default().into())
            }
            BrowserError::NoAnswer { .. } => too_slow(),
            other => other.into(),
        })
    }

    /// The module is given the tool's name and input. Nothing here has the reply.
    pub async fn observe(&self, page: &Page, step: &Step, phase: &str) -> Result<Value, VerifyError> {
        let context = json!({"phase": phase, "tool": step.tool, "input": step.input, "pageOrigin": wmcp_types::net::origin_of(&page.url())});
        let exchange = async {
            let mut need = self.run(&format!("startObserver({context}, {})", json!(page.url()))).await?;
            loop {
                let answer = match serde_json::from_value(need)
                    .map_err(|error| VerifyError::Module(error.to_string()))?
                {
                    Need::Done(result) if result["effectCount"].is_number() => return Ok(result),
                    Need::Done(result) => {
                        return Err(VerifyError::Module(format!(
                            "it must return an object with a finite number effectCount, not {}",
                            wmcp_types::text::clip(&result.to_string(), 200)
                        )));
                    }
                    Need::Failed(thrown) => return Err(VerifyError::Module(thrown)),
                    Need::Evaluate(expression) => {
                        page.javascript().evaluate(&expression, OBSERVATION_DEADLINE).await
                    }
                    Need::Goto(url) => page.load_again(&url).await.map(|()| Value::Null),
                    Need::Url(()) => Ok(Value::Null),
                };
                let answer = match answer {
                    Ok(value) => json!({"value": value}),
                    Err(error) if error.is_fatal() => return Err(error.into()),
                    Err(error) => json!({"error": error.to_string()}),
                };
                need = self.run(&format!("resumeObserver({answer}, {})", json!(page.url()))).await?;
            }
        };
        tokio::time::timeout(OBSERVATION_DEADLINE, exchange).await.map_err(|_| too_slow())?
    }
}

fn too_slow() -> VerifyError {
    VerifyError::Module(format!("it did not return within {} s", OBSERVATION_DEADLINE.as_secs()))
}
