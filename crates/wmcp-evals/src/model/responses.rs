//! OpenAI's Responses API, with nothing stored at the provider: each request carries the whole conversation.

use genai::chat::StopReason;
use serde_json::{Value, json};
use wmcp_types::Tokens;

use super::adapt::Offered;
use super::endpoint::Protocol;
use super::openai::{arguments_of, text_of};
use super::retry::{Outlook, Trouble};
use super::{Answer, Call, Message, Native};

/// Has the model's reasoning sent along, so that the next request can give it back.
pub(super) const REASONING: &str = "reasoning.encrypted_content";

/// Unless `strict` is off, the API rewrites the schema so that every field is required.
pub(super) fn tool(offered: &Offered) -> Value {
    json!({
        "type": "function",
        "name": offered.alias,
        "description": offered.tool.description,
        "parameters": offered.schema,
        "strict": false,
    })
}

pub(super) fn input(messages: &[Message]) -> Value {
    let mut items = Vec::new();
    for message in messages {
        match message {
            Message::User(text) => items.push(json!({"role": "user", "content": text})),
            Message::Model(Answer { native: Some(Native::Items(own)), .. }) => items.extend(own.clone()),
            Message::Model(answer) => {
                if !answer.text.is_empty() {
                    items.push(json!({"role": "assistant", "content": answer.text}));
                }
                items.extend(answer.calls.iter().map(call_item));
            }
            Message::Results(results) => {
                for (call, text) in results {
                    items.push(json!({"type": "function_call_output", "call_id": call.id, "output": text}));
                }
            }
        }
    }
    items.into()
}

fn call_item(call: &Call) -> Value {
    let arguments = call.echoed_arguments().to_string();
    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
}

pub(super) fn read(body: &Value) -> Result<(Answer, Option<StopReason>), Trouble> {
    if body["status"] == "failed" {
        let may_pass = matches!(body["error"]["code"].as_str(), Some("server_error" | "rate_limit_exceeded"));
        let outlook = if may_pass { Outlook::Passing(None) } else { Outlook::Refused };
        return Err(Trouble { outlook, ..Trouble::no_answer(body) });
    }
    let Some(output) = body["output"].as_array() else {
        return Err(Trouble { calls_for: Some(Protocol::ChatCompletions), ..Trouble::no_answer(body) });
    };
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let parts = of_type("message").filter_map(|message| message["content"].as_array()).flatten();
    let call = |item: &Value| Call {
        id: text_of(&item["call_id"]),
        name: text_of(&item["name"]),
        arguments: arguments_of(&item["arguments"]),
        extra_content: None,
    };
    // The API would look for other reasoning in its store, and an item that has an id needs its reasoning.
    let can_go_back = of_type("reasoning").all(|item| item["encrypted_content"].is_string());
    let count = |name: &str| body["usage"][name].as_u64().unwrap_or_default();
    let answer = Answer {
        text: parts.map(|part| text_of(part.get("text").unwrap_or(&part["refusal"]))).collect(),
        calls: of_type("function_call").map(call).collect(),
        tokens: Tokens { input: count("input_tokens"), output: count("output_tokens") },
        native: can_go_back.then(|| Native::Items(output.clone())),
        ..Answer::default()
    };
    let stop = match body["incomplete_details"]["reason"].as_str() {
        Some("content_filter") => Some(StopReason::ContentFilter("content_filter".into())),
        _ => body["status"].as_str().map(|status| status.to_owned().into()),
    };
    Ok((answer, stop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_with_any_part_replaced_is_read_or_refused_and_can_be_sent_back() {
        let call = json!({"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"});
        let message = json!({"type": "message", "content": [{"text": "Done"}]});
        let valid = json!({"status": "completed", "output": [call, message], "usage": {"input_tokens": 1}});
        let places = "/status /usage /usage/input_tokens /output /output/0 /output/0/type /output/0/call_id \
            /output/0/name /output/0/arguments /output/1/content /output/1/content/0 /output/1/content/0/text";
        for place in places.split_whitespace() {
            for odd in json!([null, -1, 1e308, "", "failed", "{", [], [[]], {}]).as_array().unwrap() {
                let mut body = valid.clone();
                *body.pointer_mut(place).unwrap() = odd.clone();
                match read(&body) {
                    Ok((answer, _)) => assert_eq!(input(&[Message::Model(answer)]), body["output"], "{body}"),
                    Err(trouble) => assert!(!trouble.cause.is_empty(), "{body}"),
                }
            }
        }
    }
}
