//! The browser tools, under chrome-devtools-mcp's names and arguments. Their results are text.

mod emulate;
mod input;
mod logs;
mod pages;
mod view;

use std::time::Duration;

use serde_json::json;
use wmcp_store::Event;

use crate::answer::{UNTRUSTED, cut};
use crate::definitions::{Arguments, CHROME};
use crate::tab::Tab;
use crate::{Answer, Relay, RelayError};

/// How long a call that waited for a person gets to end, after an action that may have answered it.
const ENDING_CALL: Duration = Duration::from_secs(1);

impl Relay {
    pub(crate) async fn browser_tool(
        &self,
        name: &str,
        arguments: &Arguments,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let original = name.trim_start_matches(CHROME);
        (event.kind, event.tool_name, event.metadata) =
            ("call_chrome_tool", Some(name.into()), Some(json!({"originalToolName": original})));
        let (tab, mut answer) = match original {
            "list_pages" | "new_page" | "select_page" | "close_page" | "navigate_page" => {
                let (tab, done) = self.change_pages(original, arguments).await?;
                (tab, Answer::text(format!("{done}{}", self.page_list().await)))
            }
            _ => {
                let tab = self.tab(arguments.count("pageId")).await?;
                let answer = self.on_page(&tab, original, arguments).await?;
                (tab, answer)
            }
        };
        let (text, notice) = cut(answer.text, self.options.max_output);
        let mut news = json!({});
        self.add_news(&tab, &mut news).await;
        let news = (news != json!({})).then(|| format!("## Meanwhile\n{news:#}"));
        answer.text = [Some(text), notice, news, Some(UNTRUSTED.into())]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        Ok(answer)
    }

    async fn on_page(&self, tab: &Tab, name: &str, arguments: &Arguments) -> Result<Answer, RelayError> {
        // These need nothing of the page's scripts, so a dialog does not hold them up.
        match name {
            "list_console_messages" => return Ok(logs::list_console(tab, arguments)),
            "get_console_message" => return logs::console_message(tab, arguments),
            "list_network_requests" => return Ok(logs::list_network(tab, arguments)),
            "handle_dialog" => {
                if !tab
                    .page
                    .answer_dialog(arguments.text("action") == Some("accept"), arguments.text("promptText"))
                    .await?
                {
                    return Err(RelayError::Arguments("no dialog is open".into()));
                }
            }
            _ => tab.check_no_dialog()?,
        }
        if name == "evaluate_script" {
            return self.evaluate(tab, arguments).await;
        }
        let work = async {
            match name {
                "take_snapshot" => self.take_snapshot(tab, arguments).await,
                "take_screenshot" => self.take_screenshot(tab, arguments).await,
                "get_network_request" => self.network_request(tab, arguments).await,
                "resize_page" | "emulate" => emulate::apply(tab, arguments).await,
                "wait_for" => {
                    let found = self
                        .await_text(
                            tab,
                            arguments.texts("text"),
                            arguments.flag("visible"),
                            arguments.timeout(self.options.timeout),
                        )
                        .await?;
                    Ok(Answer::text(format!(
                        "Found {:?}.\n{}",
                        found.unwrap_or_default(),
                        view::snapshot(tab, false).await?
                    )))
                }
                _ => self.act(tab, name, arguments).await,
            }
        };
        tab.page.unless_dialog(work).await.unwrap_or_else(|| Ok(Answer::text("The page opened a dialog.")))
    }

    /// An action, and what came of it: a call that ended, a tab that opened, and a snapshot if one was asked for.
    async fn act(&self, tab: &Tab, name: &str, arguments: &Arguments) -> Result<Answer, RelayError> {
        let (ended, url) = (tab.call_ended.notified(), tab.page.url());
        let mut text = tab.page.act(input::perform(&self.options, tab, name, arguments)).await?;
        if !tab.notes().waiting.is_empty()
            && ["click", "press_key", "type_text", "handle_dialog"].contains(&name)
        {
            let _ = tokio::time::timeout(ENDING_CALL, ended).await;
        }
        if tab.page.url() != url {
            self.options.check_origin(&tab.page.url())?;
            text += &format!("\nThe page went to {}", tab.page.url());
        }
        if !self.count_tabs().await.is_empty() {
            text += &format!("\nIt opened a new tab.\n{}", self.page_list().await);
        }
        if arguments.flag("includeSnapshot") {
            text += &format!("\n{}", view::snapshot(tab, false).await?);
        }
        Ok(Answer::text(text))
    }
}
