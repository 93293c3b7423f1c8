//! Asks the person through the client. Up to 2025-11-25 that is a request; later it is a reply that the client answers by calling again.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use futures_util::future::BoxFuture;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use crate::consent::PATIENCE;
use crate::sync::lock;
use crate::{Decision, Person};

const KEY: &str = "confirm";

/// The questions that went out in replies: by a random ticket, what each is about and when it was asked.
#[derive(Default)]
pub(super) struct Questions(Mutex<HashMap<String, (String, Instant)>>);

pub(super) struct Elicitation<'a> {
    context: &'a RequestContext<RoleServer>,
    request: &'a CallToolRequestParams,
    questions: &'a Questions,
    asked: OnceLock<InputRequiredResult>,
}

/// Only a plain yes is one.
fn decision(answer: &Value) -> Decision {
    let says_no =
        answer["content"].as_object().is_some_and(|fields| fields.values().any(|value| *value == false));
    if answer["action"] == "accept" && !says_no { Decision::Yes } else { Decision::No }
}

impl<'a> Elicitation<'a> {
    pub fn new(
        context: &'a RequestContext<RoleServer>,
        request: &'a CallToolRequestParams,
        questions: &'a Questions,
    ) -> Self {
        Self { context, request, questions, asked: OnceLock::new() }
    }

    /// The reply to send in place of a result, if the person is to be asked that way.
    pub fn into_question(self) -> Option<InputRequiredResult> {
        self.asked.into_inner()
    }

    fn ask_in_reply(&self, params: ElicitRequestParams, subject: String) -> Decision {
        let mut open = lock(&self.questions.0);
        open.retain(|_, (_, asked)| asked.elapsed() < PATIENCE);
        let was_asked = self
            .request
            .request_state
            .as_ref()
            .and_then(|ticket| open.remove(ticket))
            .is_some_and(|(about, _)| about == subject);
        if let Some(answer) =
            self.request.input_responses.as_ref().and_then(|answers| answers.get(KEY)).filter(|_| was_asked)
        {
            return decision(answer);
        }
        let ticket = uuid::Uuid::new_v4().to_string();
        open.insert(ticket.clone(), (subject, Instant::now()));
        let _ = self.asked.set(InputRequiredResult::new(
            Some([(KEY.into(), InputRequest::Elicitation(ElicitRequest::new(params)))].into()),
            Some(ticket),
        ));
        Decision::Later
    }
}

impl Person for Elicitation<'_> {
    fn answered_subject(&self) -> Option<String> {
        let ticket = self.request.request_state.as_ref()?;
        Some(lock(&self.questions.0).get(ticket).map(|(subject, _)| subject.clone()).unwrap_or_default())
    }

    fn confirm(&self, question: String, subject: String) -> BoxFuture<'_, Decision> {
        Box::pin(async move {
            let capability =
                self.context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
            let has_forms = capability.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
            let form = json!({"mode": "form", "message": question, "requestedSchema": {"type": "object", "properties": {}}});
            let Some(params) = serde_json::from_value(form).ok().filter(|_| has_forms) else {
                return Decision::Unreachable;
            };
            if super::is_stateless(self.context) {
                return self.ask_in_reply(params, subject);
            }
            match self.context.peer.create_elicitation_with_timeout(params, Some(PATIENCE)).await {
                Ok(answer) => decision(&json!(answer)),
                Err(_) => Decision::Unreachable,
            }
        })
    }
}
