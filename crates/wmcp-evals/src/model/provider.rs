//! Asks a provider, through the `genai` client.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::chat::{
    ChatMessage, ChatOptions, ChatRequest, ChatResponse, ContentPart, MessageContent, StopReason, Tool,
    ToolCall, ToolResponse,
};
use genai::resolver::AuthData;
use genai::{Client, ModelIden, ServiceTarget};
use serde_json::Value;
use wmcp_types::Tokens;
use wmcp_types::json::{edit_strings, empty_object};
use wmcp_types::text::clip;

use super::retry::{Outlook, Trouble};
use super::{Answer, CUT_OFF, Call, Endpoint, Message, ModelError, Provider, Request, openai};

const REQUEST_DEADLINE: Duration = Duration::from_secs(300);
/// After this many requests in a row have used up their retries, the provider is left alone.
const OUTAGE: u32 = 3;
/// Anthropic requires a limit, and refuses one above a model's own.
const ANTHROPIC_OUTPUT: u32 = 4096;
/// Stands in where a local server needs no key.
const NO_KEY: &str = "none";
/// A shorter key is a word such as `ollama`, which a model may well say.
const SECRET_LENGTH: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Tuning {
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
    /// For OpenAI-compatible servers only.
    pub reasoning_effort: Option<String>,
}

pub struct Model {
    endpoint: Endpoint,
    tuning: Tuning,
    client: Client,
    outages: Cell<u32>,
    given_up: RefCell<Option<ModelError>>,
}

impl Model {
    pub fn new(endpoint: Endpoint, tuning: Tuning) -> Result<Self, ModelError> {
        let failed = |cause: String| ModelError::Provider { model: endpoint.label(), cause };
        // A redirect would take a key in a header along.
        let http = wmcp_http::client_for(endpoint.base.as_str(), REQUEST_DEADLINE)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15));
        let http = http.build().map_err(|error| failed(error.to_string()))?;
        let client =
            Client::builder().with_reqwest(http).build().map_err(|error| failed(error.to_string()))?;
        Ok(Self { endpoint, tuning, client, outages: Cell::new(0), given_up: RefCell::default() })
    }

    pub fn label(&self) -> String {
        self.endpoint.label()
    }

    pub(crate) fn provider(&self) -> Provider {
        self.endpoint.provider
    }

    /// The answer, and how long its retries waited.
    pub(crate) async fn ask(&self, request: &Request<'_>) -> Result<(Answer, Duration), ModelError> {
        let (mut attempt, started) = (0, std::time::Instant::now());
        let trouble = loop {
            self.given_up.borrow().clone().map_or(Ok(()), Err)?;
            attempt += 1;
            let waited = started.elapsed();
            match self.send(request).await {
                Ok(answer) => {
                    self.outages.set(0);
                    return Ok((self.tidied(answer, request.messages.len()), waited));
                }
                Err(trouble) => match trouble.pause(attempt) {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => break trouble,
                },
            }
        };
        let tries = if attempt > 1 { format!(" (tried {attempt} times)") } else { String::new() };
        let cause = format!("{}{tries}", clip(&self.without_key(&trouble.cause), 500));
        let error = ModelError::Provider { model: self.label(), cause };
        self.outages.set(self.outages.get() + u32::from(matches!(trouble.outlook, Outlook::Passing(_))));
        if trouble.outlook == Outlook::Hopeless || self.outages.get() >= OUTAGE {
            self.given_up.replace(Some(error.clone()));
        }
        Err(error)
    }

    /// For a caller to whom half an answer is none.
    pub(crate) async fn ask_whole(&self, request: &Request<'_>) -> Result<Answer, ModelError> {
        let answer = self.ask(request).await?.0;
        if answer.is_cut_off {
            Err(ModelError::Provider { model: self.label(), cause: CUT_OFF.into() })
        } else {
            Ok(answer)
        }
    }

    fn without_key(&self, text: &str) -> String {
        let key = self.endpoint.key.as_deref().filter(|key| key.len() >= SECRET_LENGTH);
        key.map_or(text.into(), |key| text.replace(key, "[key]"))
    }

    /// Every call gets an id and arguments, and nothing holds the key.
    fn tidied(&self, mut answer: Answer, position: usize) -> Answer {
        answer.text = self.without_key(&answer.text);
        for (index, call) in answer.calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call_{position}_{index}");
            }
            if call.arguments.is_null() {
                call.arguments = empty_object();
            }
            edit_strings(&mut call.arguments, &|text| *text = self.without_key(text));
        }
        answer
    }

    fn adapter(&self) -> AdapterKind {
        match self.endpoint.provider {
            Provider::OpenAi | Provider::Ollama => AdapterKind::OpenAI,
            Provider::Anthropic => AdapterKind::Anthropic,
            Provider::Google => AdapterKind::Gemini,
        }
    }

    fn options(&self, request: &Request<'_>) -> ChatOptions {
        let Self { endpoint, tuning, .. } = self;
        let mut extra = endpoint.extra_body.clone();
        if self.adapter() != AdapterKind::Gemini {
            extra["model"] = endpoint.model.as_str().into();
        }
        if self.adapter() == AdapterKind::OpenAI {
            tuning
                .reasoning_effort
                .iter()
                .for_each(|effort| extra["reasoning_effort"] = effort.as_str().into());
            let signed = openai::signed_messages(request).filter(|_| endpoint.returns_signatures);
            signed.into_iter().for_each(|messages| extra["messages"] = messages);
        }
        let max_tokens = tuning
            .max_output_tokens
            .or((endpoint.provider == Provider::Anthropic).then_some(ANTHROPIC_OUTPUT));
        ChatOptions {
            temperature: tuning.temperature,
            max_tokens,
            extra_body: Some(extra),
            capture_raw_body: Some(true),
            ..ChatOptions::default()
        }
    }

    async fn send(&self, request: &Request<'_>) -> Result<Answer, Trouble> {
        let Endpoint { model, base, key, .. } = &self.endpoint;
        // The client would read the end of a name such as `qwen-max` as a setting, so the true name goes in the body.
        let name = if self.adapter() == AdapterKind::Gemini {
            model.trim_start_matches("models/").into()
        } else {
            format!("{model}_")
        };
        let target = ServiceTarget {
            endpoint: genai::resolver::Endpoint::from_owned(base.to_string()),
            auth: AuthData::from_single(key.as_deref().unwrap_or(NO_KEY)),
            model: ModelIden::new(self.adapter(), name),
        };
        let reply = self.client.exec_chat(target, chat_request(request), Some(&self.options(request))).await;
        let is_compatible = self.adapter() == AdapterKind::OpenAI;
        let (answer, stop) = match reply {
            Ok(ChatResponse { captured_raw_body: Some(body), stop_reason, .. }) if is_compatible => {
                (openai::read(&body).ok_or_else(|| Trouble::no_answer(&body))?, stop_reason)
            }
            Err(genai::Error::ChatResponseGeneration { response_body: body, .. }) if is_compatible => {
                (openai::read(&body).ok_or_else(|| Trouble::no_answer(&body))?, None)
            }
            Ok(response) if response.content.is_empty() && response.stop_reason.is_none() => {
                return Err(Trouble::no_answer(&response.captured_raw_body.unwrap_or_default()));
            }
            Ok(response) => (answer_of(&response), response.stop_reason),
            Err(error) => return Err(Trouble::of(&error)),
        };
        judged(answer, stop)
    }
}

/// An answer that the provider withheld or cut short says nothing of the model's choice.
fn judged(mut answer: Answer, stop: Option<StopReason>) -> Result<Answer, Trouble> {
    let is_empty = answer.calls.is_empty() && answer.text.trim().is_empty();
    let is_broken = answer.calls.iter().any(|call| call.arguments.is_string());
    match stop {
        Some(StopReason::Other(reason)) if reason == "MALFORMED_FUNCTION_CALL" => {
            answer.calls.push(Call {
                name: "malformed_call".into(),
                arguments: Value::from(reason),
                ..Call::default()
            });
            Ok(Answer { native: None, ..answer })
        }
        Some(StopReason::MaxTokens(_)) if is_empty || is_broken => Err(Trouble::refused(CUT_OFF)),
        Some(StopReason::MaxTokens(_)) => Ok(Answer { is_cut_off: answer.calls.is_empty(), ..answer }),
        Some(StopReason::ToolCall(_)) if answer.calls.is_empty() => {
            Err(Trouble::refused("it says that the model called a tool, and gives no call"))
        }
        Some(StopReason::ContentFilter(reason)) if answer.calls.is_empty() => {
            Err(Trouble::refused(format!("it withheld the answer ({reason})")))
        }
        Some(StopReason::Other(reason))
            if is_empty
                || wmcp_schema::regex!("(?i)error|abort|cancel|timeout|insufficient").is_match(&reason) =>
        {
            Err(Trouble::refused(format!("it did not finish the answer ({reason})")))
        }
        _ => Ok(answer),
    }
}

fn answer_of(response: &ChatResponse) -> Answer {
    let call = |call: &ToolCall| Call {
        id: call.call_id.clone(),
        name: call.fn_name.clone(),
        arguments: call.fn_arguments.clone(),
        extra_content: None,
    };
    let count =
        |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or_default();
    let mut native = response.content.clone();
    for part in native.iter_mut() {
        if let ContentPart::ToolCall(made) = part {
            made.fn_arguments = call(made).echoed_arguments();
        }
    }
    Answer {
        text: response.content.texts().concat(),
        calls: response.content.tool_calls().into_iter().map(call).collect(),
        tokens: Tokens {
            input: count(response.usage.prompt_tokens),
            output: count(response.usage.completion_tokens),
        },
        is_cut_off: false,
        native: Some(native),
    }
}

fn chat_request(request: &Request<'_>) -> ChatRequest {
    let content = |answer: &Answer| -> MessageContent {
        let call = |call: &Call| {
            ContentPart::ToolCall(ToolCall {
                call_id: call.id.clone(),
                fn_name: call.name.clone(),
                fn_arguments: call.echoed_arguments(),
                thought_signatures: None,
            })
        };
        let text = (!answer.text.is_empty()).then(|| ContentPart::Text(answer.text.clone()));
        answer
            .native
            .clone()
            .unwrap_or_else(|| text.into_iter().chain(answer.calls.iter().map(call)).collect())
    };
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) => ChatMessage::user(text),
        Message::Model(answer) => ChatMessage::assistant(content(answer)),
        Message::Results(results) => results
            .iter()
            .map(|(call, text)| ToolResponse::new(&call.id, text).with_fn_name(&call.name))
            .collect::<Vec<_>>()
            .into(),
    });
    let tools: Vec<Tool> = request
        .offer
        .tools
        .iter()
        .map(|offered| {
            Tool::new(offered.alias.as_str())
                .with_description(&offered.tool.description)
                .with_schema(offered.schema.clone())
        })
        .collect();
    let chat = ChatRequest::new(messages.filter(|message| !message.content.is_empty()).collect())
        .with_system(request.system);
    if tools.is_empty() { chat } else { chat.with_tools(tools) }
}
