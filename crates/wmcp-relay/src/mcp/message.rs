//! Reads a client's message. One that cannot be read is refused by its id, so that nobody waits for it.

use rmcp::model::{CallToolRequest, ClientJsonRpcMessage, ErrorCode, JsonRpcRequest};
use serde_json::{Value, json};
use wmcp_schema::regex;

pub(super) const MAX_BYTES: usize = 16 << 20;

/// Half an emoji, and bytes that are no UTF-8, become U+FFFD. An error is the replies to send, if any are due.
pub(super) fn read(bytes: &[u8]) -> Result<ClientJsonRpcMessage, Vec<Value>> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err(Vec::new());
    }
    // Nearly every message is a call. Reading it as any message would first try each other kind.
    if let Ok(call) = serde_json::from_str::<JsonRpcRequest<CallToolRequest>>(text) {
        return Ok(ClientJsonRpcMessage::request(call.request.into(), call.id));
    }
    let value = wmcp_types::json::parse(text)
        .map_err(|error| refuse_unread(text, &format!("the message is not valid JSON: {error}")))?;
    if let Value::Array(batch) = &value {
        let refusals = batch
            .iter()
            .filter_map(request_id)
            .map(|id| refusal(id, ErrorCode::INVALID_REQUEST, "send each message alone, and not in a batch"));
        return Err(refusals.collect());
    }
    let id = request_id(&value);
    match (serde_json::from_value(value), id) {
        (Ok(ClientJsonRpcMessage::Notification(_)) | Err(_), Some(id)) => {
            Err(vec![refusal(id, ErrorCode::INVALID_REQUEST, "the message is no request of JSON-RPC 2.0")])
        }
        (message, _) => message.map_err(|_| Vec::new()),
    }
}

/// `ends` is the beginning and the end of the message.
pub(super) fn refuse_overlong(ends: &[u8]) -> Vec<Value> {
    refuse_unread(&String::from_utf8_lossy(ends), &format!("the message is over {} MB", MAX_BYTES >> 20))
}

fn request_id(message: &Value) -> Option<Value> {
    let is_response = message.get("result").or(message.get("error")).is_some();
    message.get("id").filter(|_| !is_response).cloned()
}

/// An id stands before the parameters or after them. One among them is an argument.
fn refuse_unread(text: &str, cause: &str) -> Vec<Value> {
    let first = regex!(r#"^\{[^{\[]*?"id"\s*:\s*(-?[0-9]+|"[^"\\]*")"#);
    let last = regex!(r#""id"\s*:\s*(-?[0-9]+|"[^"\\]*")[^{}\[\]]*\}\s*$"#);
    let found = first.captures(text).or_else(|| last.captures(text));
    let id = found.and_then(|found| serde_json::from_str(&found[1]).ok());
    vec![refusal(id.unwrap_or_default(), ErrorCode::PARSE_ERROR, cause)]
}

fn refusal(id: Value, code: ErrorCode, cause: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": cause}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_cannot_be_read_is_refused_by_its_own_id() {
        for (text, ids) in [
            (r#"{"jsonrpc":"2.0","id":7,"method":"ping","params":{"id":1,"n":1e999}}"#, json!([7])),
            (r#"{"method":"ping","params":{"id":1,"n":1e999},"jsonrpc":"2.0","id":"a"}"#, json!(["a"])),
            (r#"{"id":7,"method":5}"#, json!([7])),
            (r#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, json!([1.5])),
            (r#"[{"id":1,"method":"ping"},{"method":"x"},{"id":2,"method":"ping"}]"#, json!([1, 2])),
            ("not JSON", json!([null])),
            (r#"{"method":5}"#, json!([])),
            ("\r\n", json!([])),
        ] {
            let refused: Value =
                read(text.as_bytes()).unwrap_err().iter().map(|reply| reply["id"].clone()).collect();
            assert_eq!(refused, ids, "{text}");
        }
    }

    #[test]
    fn a_broken_character_spoils_no_request() {
        let request = b"\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"\\ud83d \xe9\"}}\r\n";

        assert_eq!(json!(read(request).unwrap())["params"]["name"], "\u{fffd} \u{fffd}");
    }
}
