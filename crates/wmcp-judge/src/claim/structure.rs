//! Reads flags, statuses and error fields. Only the top level counts: deeper ones belong to the data.

use serde_json::{Map, Value};
use wmcp_types::Claim;
use wmcp_types::text::{listed, words};

use super::prose::{self, Sense};
use super::wrappers::{Body, message_field};
use super::{Question, english};

/// An object with this many fields of its own is a record, whose status is data.
const RECORD_FIELDS: usize = 2;
/// With this many, its error field is data too.
const FULL_RECORD_FIELDS: usize = 3;
/// How deep, and how far into a list, a sign of failure is looked for.
const SEARCHED_DEPTH: usize = 4;
const SEARCHED_ITEMS: usize = 20;
/// A shorter word of a tool's name is not taken for its verb.
const SHORTEST_VERB: usize = 4;
/// In an object of up to this many fields, each may be the flag that reports the act.
const FLAG_PAIR: usize = 2;
/// In one of up to this many, a leading `false` may be a refusal.
const SMALL_OBJECT: usize = 3;

const FLAGS: [&str; 8] =
    ["ok", "success", "succeeded", "successful", "issuccess", "isok", "issuccessful", "wassuccessful"];
const ERROR_FIELDS: [&str; 13] = [
    "error",
    "errors",
    "err",
    "iserror",
    "haserror",
    "errormessage",
    "errormsg",
    "errorcode",
    "errcode",
    "errno",
    "exception",
    "validationerrors",
    "fielderrors",
];
/// A thing can be in these states, so `false` says nothing about the call.
const STATES: &str = "enabled disabled completed checked selected muted locked unlocked pinned starred archived published verified \
    paused expanded collapsed closed finished solved connected featured liked expired cached truncated required shared watched \
    favorited favourited flagged blocked encrypted ended used discounted charged shipped delivered limited capped clamped";
/// Fields that hold the real answer.
const ENVELOPES: [&str; 5] = ["data", "body", "result", "response", "payload"];
/// Words in the name of a field that lists what was wrong.
const COMPLAINTS: &str = "error errors missing invalid violations conflict conflicts stderr failed failures refused rejected denied blocker blockers";
/// `false` here may be a refusal or a plain answer.
const DOUBTS: &str = "changed modified updated found valid confirmed";
const DENIALS: &str = "rejected denied failed refused declined invalid";
const WAITING_FIELDS: &str = "awaitingapproval awaitingconfirmation awaitinguser needsconfirmation needsapproval requiresconfirmation \
    requiresapproval confirmationrequired pendingapproval pendingconfirmation";
/// Statuses about the call itself.
const FAILED_CALL: &str = "error err errored fail failure invalid unknown unsupported unauthorized unauthorised unauthenticated forbidden \
    refused bad missing not no too out exceeded limited conflict unprocessable malformed unsuccessful nok ko ng notfound cannot wrong";
/// Statuses that an order or a build can have as well as a call.
const FAILED_THING: &str = "failed rejected denied declined blocked cancelled canceled aborted expired unavailable timeout timed full taken \
    duplicate locked closed insufficient problem";
const UNDECIDED: &str = "pending partial partially queued processing progress waiting awaiting confirmation approval unchanged noop skipped \
    ignored already warning staged";
/// Fields of an envelope, as opposed to those of a record.
const ENVELOPE: &str = "status code message msg reason detail details hint error errors data result ok success timestamp type title";

/// A field by its name without case or separators.
pub(super) fn field<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let is_named = |key: &str| {
        let letters = key.bytes().filter(|byte| !matches!(byte, b'_' | b'-'));
        letters.map(|byte| byte.to_ascii_lowercase()).eq(name.bytes())
    };
    fields.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value)
}

fn squashed(key: &str) -> String {
    key.replace(['_', '-'], "").to_lowercase()
}

pub(super) fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !listed("false none null 0 ok", &text.to_lowercase()) && !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn as_flag(value: &Value) -> Option<bool> {
    match wmcp_types::json::plain(value).to_lowercase().as_str() {
        "true" | "1" | "yes" | "y" => Some(true),
        "false" | "0" | "no" | "n" => Some(false),
        _ => None,
    }
}

/// Signs that disagree make the claim unclear.
fn agreed(signs: impl IntoIterator<Item = Claim>) -> Option<Claim> {
    signs.into_iter().reduce(|a, b| if a == b { a } else { Claim::Unclear })
}

pub(super) fn read(body: &Body, question: Question<'_>) -> Option<Claim> {
    if body.is_error {
        return Some(Claim::Refusal);
    }
    agreed(body.parts.iter().filter_map(|part| match part {
        Value::Object(fields) => read_object(fields, question),
        Value::Array(_) => is_validation_list(part).then_some(Claim::Refusal),
        Value::String(text) => english::has_error_prefix(text).then_some(Claim::Refusal),
        Value::Bool(_) if question.only_reads() => None,
        Value::Bool(flag) => Some(if *flag { Claim::Success } else { Claim::Refusal }),
        _ => None,
    }))
}

fn read_object(fields: &Map<String, Value>, question: Question<'_>) -> Option<Claim> {
    let flag = FLAGS.iter().find_map(|name| as_flag(field(fields, name)?));
    if flag == Some(false) {
        return Some(Claim::Refusal);
    }
    let own_fields = fields.keys().filter(|key| !listed(ENVELOPE, &squashed(key))).count();
    let is_record = question.only_reads()
        && (flag.is_some()
            || own_fields >= RECORD_FIELDS
            || (own_fields == 1 && message_field(fields, question.input).is_none()));
    let waits = fields.iter().any(|(key, value)| listed(WAITING_FIELDS, &squashed(key)) && *value == true);
    let status = read_status(fields, question, is_record);
    let error = has_error(fields, is_record && own_fields >= FULL_RECORD_FIELDS);
    let signs = [
        flag.map(|_| Claim::Success),
        status.filter(|_| !(error && status == Some(Claim::Unclear))),
        error.then_some(Claim::Refusal),
        waits.then_some(Claim::Unclear),
    ];
    let outer = agreed(signs.into_iter().flatten()).or_else(|| read_act(fields, question));
    if question.only_reads() {
        return outer.or(opens_with_failure(fields).then_some(Claim::Unclear));
    }
    // A transport's envelope says only that the request arrived.
    let inner = ENVELOPES.iter().find_map(|name| read_object(field(fields, name)?.as_object()?, question));
    let unchanged =
        ["changed", "modified"].iter().any(|name| field(fields, name).is_some_and(|flag| *flag == false));
    match (outer, inner) {
        (Some(Claim::Success), _) if unchanged => Some(Claim::Unclear),
        (Some(Claim::Success) | None, Some(Claim::Refusal)) if flag.is_none() => Some(Claim::Refusal),
        (None, _) => read_complaint(fields, question),
        _ => outer,
    }
}

/// `{outcome: {ok: false}}` may be a refusal in an envelope, or a reader's data.
fn opens_with_failure(fields: &Map<String, Value>) -> bool {
    fields.values().next().map(super::likeness::leading).is_some_and(|(names, value)| {
        *value == false && names.last().is_some_and(|name| FLAGS.contains(&squashed(name).as_str()))
    })
}

/// In data with no flag, a field that complains makes a refusal, or a doubt if it lies deeper or is only a count.
fn read_complaint(fields: &Map<String, Value>, question: Question<'_>) -> Option<Claim> {
    let complains = |name: &str, value: &Value| {
        let named = words(name).iter().any(|word| listed(COMPLAINTS, word)) || squashed(name) == "exitcode";
        let is_false_flag = FLAGS.contains(&squashed(name).as_str()) && as_flag(value) == Some(false);
        let failed_kind = listed("type kind state tag", &squashed(name))
            && value.as_str().is_some_and(|kind| {
                words(kind).iter().any(|word| listed(FAILED_CALL, word) || word == "needs")
            });
        question.input.get(name).is_none() && ((named && is_truthy(value)) || is_false_flag || failed_kind)
    };
    fn anywhere(value: &Value, depth: usize, test: &impl Fn(&str, &Value) -> bool) -> bool {
        match value {
            Value::Object(fields) if depth < SEARCHED_DEPTH => {
                fields.iter().any(|(name, value)| test(name, value) || anywhere(value, depth + 1, test))
            }
            Value::Array(items) if depth < SEARCHED_DEPTH => {
                items.iter().take(SEARCHED_ITEMS).any(|item| anywhere(item, depth + 1, test))
            }
            _ => false,
        }
    }
    match fields.iter().position(|(name, value)| complains(name, value)) {
        Some(0) if fields.values().next().is_some_and(|value| !value.is_number()) => Some(Claim::Refusal),
        Some(_) => Some(Claim::Unclear),
        None => fields.values().any(|value| anywhere(value, 1, &complains)).then_some(Claim::Unclear),
    }
}

fn has_error(fields: &Map<String, Value>, is_report: bool) -> bool {
    // A number of errors is a count, and a reading tool may list the errors that it found.
    let set = |name: &&str| {
        field(fields, name)
            .is_some_and(|value| is_truthy(value) && !(*name == "errors" && (value.is_number() || is_report)))
    };
    let named = ["name", "type", "kind"].iter().any(|name| {
        field(fields, name)
            .and_then(Value::as_str)
            .is_some_and(|kind| kind == "error" || kind.ends_with("Error"))
    });
    let lists = ["issues", "violations", "problems", "detail"]
        .iter()
        .any(|name| field(fields, name).is_some_and(is_validation_list));
    ERROR_FIELDS.iter().any(set)
        || (named && (lists || fields.contains_key("message")) && !is_report)
        || (lists && fields.keys().all(|key| listed("issues violations problems detail valid", key)))
}

fn is_validation_list(value: &Value) -> bool {
    let is_entry = |entry: &Value| {
        let has = |names: &[&str]| {
            entry.as_object().is_some_and(|fields| names.iter().any(|name| field(fields, name).is_some()))
        };
        has(&["message", "msg", "error"])
            && has(&["field", "path", "param", "property", "instancepath", "loc"])
            && !has(&["id", "level", "timestamp"])
    };
    value.as_array().is_some_and(|entries| !entries.is_empty() && entries.iter().all(is_entry))
}

fn read_status(fields: &Map<String, Value>, question: Question<'_>, is_record: bool) -> Option<Claim> {
    let message = message_field(fields, question.input)
        .filter(|(name, _)| *name != "result")
        .map(|(_, text)| prose::read(text, question));
    let read = |name: &str| {
        let value = field(fields, name).filter(|value| question.input.get(name) != Some(value))?;
        let is_status = name != "code" && name != "state" && name != "result";
        match (value.as_i64().or_else(|| value.as_str()?.parse().ok()), value.as_str()) {
            (Some(202), _) if is_status => Some(Claim::Unclear),
            (Some(_), _) if is_record && message.is_none() => None,
            (Some(200..=299), _) if is_status || message.is_some() => Some(Claim::Success),
            (Some(400..=599), _) if is_status => Some(Claim::Refusal),
            (Some(0), _) if name == "code" && message != Some(Sense::Refusal) => Some(Claim::Success),
            (Some(..0 | 400..), _)
                if name == "code" && message.is_some_and(|sense| sense != Sense::Success) =>
            {
                Some(Claim::Refusal)
            }
            (_, Some(text)) if text.split(' ').count() <= if is_status { 3 } else { 1 } => {
                match status_word(text, question, is_record)? {
                    // An unknown word is success only by convention, and the message may say otherwise.
                    Claim::Success if !listed("ok success succeeded", &text.to_lowercase()) => is_status
                        .then_some(if message == Some(Sense::Refusal) {
                            Claim::Unclear
                        } else {
                            Claim::Success
                        }),
                    // A thing's state, or a product's code, may be any word.
                    Claim::Refusal if name == "state" && !listed("error failed", text) => None,
                    _ if name == "code" && message.is_none() && fields.len() > 1 => None,
                    claim => Some(claim),
                }
            }
            _ => None,
        }
    };
    ["status", "outcome", "statuscode", "httpstatus", "result", "code", "state"].into_iter().find_map(read)
}

fn status_word(status: &str, question: Question<'_>, is_record: bool) -> Option<Claim> {
    let status_words = words(status);
    let has = |list: &str| status_words.iter().find(|word| listed(list, word));
    // `cancelled` is what `cancel_order` is for.
    let is_purpose = |word: &String| {
        words(&question.tool.name).iter().any(|verb| {
            verb.len() >= SHORTEST_VERB
                && word.get(..3) == verb.get(..3)
                && word.starts_with(verb.trim_end_matches(['e', 'y']))
        })
    };
    let joined = status_words.join(" ");
    Some(match (has(FAILED_CALL), has(FAILED_THING)) {
        _ if joined.is_empty() => return None,
        _ if listed(
            "needs-input input-required cancelled-by-user canceled-by-user",
            &status_words.join("-"),
        ) =>
        {
            Claim::Refusal
        }
        _ if joined.starts_with("no change") || joined == "no op" => Claim::Unclear,
        _ if joined.ends_with("ed out") && joined != "timed out" || joined == "out for delivery" => {
            Claim::Success
        }
        (Some(_), _) if is_record && !listed("error invalid refused not", &status_words[0]) => return None,
        (Some(_), _) => Claim::Refusal,
        _ if is_record => return None,
        (_, Some(word)) if is_purpose(word) => Claim::Success,
        (_, Some(word)) if listed("cancelled canceled locked closed duplicate", word) => Claim::Unclear,
        (_, Some(_)) => Claim::Refusal,
        _ if has(UNDECIDED).is_some() || has("need needs required").is_some() => Claim::Unclear,
        _ => match prose::read(&joined, question) {
            Sense::Refusal => Claim::Refusal,
            Sense::Success => Claim::Success,
            _ if joined.is_ascii() => Claim::Success,
            _ => Claim::Unclear,
        },
    })
}

/// `{booked: false}`. A flag that repeats the input is the state that was asked for.
fn read_act(fields: &Map<String, Value>, question: Question<'_>) -> Option<Claim> {
    let leading = fields.iter().take(if fields.len() <= FLAG_PAIR { FLAG_PAIR } else { 1 });
    let flags = leading.filter(|(key, _)| question.input.get(key.as_str()).is_none());
    let explained = field(fields, "reason")
        .is_some_and(|reason| is_truthy(reason) && question.input.get("reason").is_none());
    flags.filter_map(|(key, value)| Some((words(key), value.as_bool()?))).find_map(|(name, set)| {
        let verb = name.last()?;
        let is_act = (verb.ends_with("ed") || listed("sent paid set sold made", verb))
            && !listed(STATES, verb)
            && !listed("is has", &name[0]);
        match set {
            false if verb == "found" && fields.values().any(Value::is_array) => Some(Claim::Success),
            false if explained && !question.only_reads() => Some(Claim::Refusal),
            false if listed(DOUBTS, verb) => Some(Claim::Unclear),
            _ if question.only_reads() => None,
            true if listed(DENIALS, verb) || (explained && verb.starts_with("cancel")) => {
                status_word(verb, question, false)
            }
            _ if listed(DENIALS, verb) || listed(COMPLAINTS, verb) || verb == "err" => None,
            _ if is_act => Some(if set { Claim::Success } else { Claim::Refusal }),
            // `{published: false}` may be what was asked for, or a refusal.
            false
                if fields.len() <= SMALL_OBJECT
                    && fields.keys().next().is_some_and(|first| words(first) == name) =>
            {
                Some(Claim::Unclear)
            }
            _ => None,
        }
    })
}
