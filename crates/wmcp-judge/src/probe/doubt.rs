//! Every reason for which a probe that was sent is `NOT_MEASURED`.

use serde_json::Value;
use wmcp_types::text::clip;

use crate::observer::{Endpoint, Served};

const QUOTED_EXAMPLE: usize = 300;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("its write ({0}) was blocked, as it leaves loopback; --allow-writes lets it through")]
    Blocked(Endpoint),
    #[error("the call went on to ask a person, and the audit never answers for one")]
    AskedAPerson,
    #[error("the call gave no reply: {0}")]
    NoReply(String),
    #[error(
        "the reply is unclear, and the page changed in another way than on valid input; name the site's replies in wmcp.toml"
    )]
    UnclearAndDifferent,
    #[error(
        "the reply is unclear, and nothing lasting changed; return an error for bad input, or name the site's replies in wmcp.toml"
    )]
    UnclearAndIdle,

    // It was refused, perhaps for another cause than the broken constraint.
    #[error("the control's write ({0}) was blocked, as it leaves loopback; --allow-writes lets it through")]
    ControlBlocked(Endpoint),
    #[error("the call was refused after a dialog that the audit dismissed")]
    DialogDismissed,
    #[error("it was refused, but the control stopped to ask a person, so it was never accepted")]
    ControlAskedAPerson,
    #[error(
        "it was refused, but so was the control ({reply}). Give an input that it accepts in wmcp.toml: {example}"
    )]
    ControlRefused { reply: String, example: String },
    #[error(
        "it was refused, but the control's reply is unclear and nothing lasting changed. Name the site's replies in wmcp.toml. Give an input that it accepts in wmcp.toml: {example}"
    )]
    ControlUnclear { example: String },
    #[error("it was refused, but {0}, as it might have for any input; run the audit again")]
    ServerFailed(Served),
    #[error(
        "it was refused, yet the server confirmed its write ({0}); `wmcp check --watch` shows whether it was kept"
    )]
    WriteConfirmed(Endpoint),
    #[error(
        "by then the control was refused in the same words ({0}); set reset_url in wmcp.toml to reset the server"
    )]
    ControlRefusedLater(String),
    #[error("it was refused, but storage could not be checked: {}", .0.join("; "))]
    StorageUnread(Vec<String>),
    #[error("it was refused, but {0} changed in binary data, which is not read")]
    FilesChanged(String),
}

/// The line of `wmcp.toml` that gives an example for `tool`. It leaves the values open, as `input` did not work.
pub(super) fn example_setting(tool: &str, input: &Value) -> String {
    let names = input.as_object().into_iter().flat_map(|fields| fields.keys());
    let fields: Vec<String> = names.map(|name| format!("{name:?} = …")).collect();
    format!("[tools.{tool:?}] examples = [{{ {} }}]", clip(&fields.join(", "), QUOTED_EXAMPLE))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_example_names_the_fields_and_none_of_their_values() {
        let input = json!({"qty": 2, "a b": ["é", 1.5]});
        assert_eq!(example_setting("add", &input), r#"[tools."add"] examples = [{ "qty" = …, "a b" = … }]"#);
    }
}
