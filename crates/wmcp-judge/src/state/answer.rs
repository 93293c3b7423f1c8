//! What a server answers during a call. The record in its answer to a write says what became of the fields, but not
//! that it was kept.

use serde_json::Value;
use wmcp_types::net::without_query;
use wmcp_types::recording::Request;

use super::{Edit, Field, Role, Source};

/// How deep in its wrappers, such as `data`, a record is sought.
const MAX_DEPTH: usize = 2;

/// `None` unless the server took the request, and answered with a record that has an id and some of the input.
pub(crate) fn answered_record(request: &Request, input: &[Field]) -> Option<Edit> {
    request.status.filter(|status| *status < 300 && !request.background && !request.beacon)?;
    let answer = wmcp_types::json::parse(&request.answer).ok()?;
    let record = find_record(&answer, input, MAX_DEPTH)?;
    let root = format!("the answer to {} {}", request.method, without_query(&request.url));
    let edit = Edit::new(Source::Server, &root, None, Some(record.clone()));
    Some(Edit { role: Role::State, holds_input: true, ..edit })
}

/// The lists in the answer to a later request that has none of the input and is answered with some, as a query is.
pub(crate) fn read_back(requests: &[Request], input: &[Field]) -> Vec<Value> {
    let has_input = |text: &str| input.iter().any(|field| field.value.is_string() && field.is_in(text));
    let mut later = requests.iter().skip_while(|request| !has_input(&request.body));
    let query = later.find(|request| !has_input(&request.body) && has_input(&request.answer));
    query.and_then(|query| wmcp_types::json::parse(&query.answer).ok()).map(lists_in).unwrap_or_default()
}

fn lists_in(data: Value) -> Vec<Value> {
    match data {
        Value::Array(_) => vec![data],
        Value::Object(members) => members.into_values().flat_map(lists_in).collect(),
        _ => Vec::new(),
    }
}

fn find_record<'a>(value: &'a Value, input: &[Field], depth: usize) -> Option<&'a Value> {
    let members = value.as_object()?;
    let holds_input = members.iter().any(|(key, member)| input.iter().any(|field| field.is(key, member)));
    if holds_input && id_of(value).is_some() {
        return Some(value);
    }
    members.values().filter(|_| depth > 0).find_map(|member| find_record(member, input, depth - 1))
}

pub(crate) fn id_of(record: &Value) -> Option<&Value> {
    record.get("id").or(record.get("_id"))
}
