//! Retry: a modern server returns `input_required` to a legacy client's call.
//!
//! The questions go to the client as requests, and the call is sent again with the answers.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout_at};

use super::{ResultType, missing_capability, tasks};
use crate::{
    route::Destination,
    upstream::{Affinity, Answer, Ask, Call, Origin},
    wire::{Abilities, Failure, Field, Json, Kind, Message, quote},
};

const MAX_ROUNDS: u32 = 32;
const MAX_QUESTIONS: usize = 256;
const LABEL: &str = "input/";

/// What a question's id says of the `input_required` that it came from. A gateway further along
/// reads it to make the same set again, under the same keys.
pub(crate) struct Label {
    pub set_size: usize,
    pub key: String,
}

impl std::fmt::Display for Label {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{LABEL}{}/{}", self.set_size, self.key)
    }
}

pub(crate) fn label_of(question: &Message) -> Option<Label> {
    let id = question.id()?.as_str()?;
    let (size, key) = id.split_once(LABEL)?.1.split_once('/')?;
    Some(Label {
        set_size: size.parse().ok()?,
        key: key.into(),
    })
}

/// Sends the call again until the server wants nothing more from the client.
pub(super) async fn run(
    destination: &Destination,
    call: &mut Call,
    mut answer: Answer,
) -> Result<Answer, Failure> {
    let first = call.request.clone();
    for round in 0..MAX_ROUNDS {
        let abilities = &mut call.client.capabilities.abilities;
        if tasks::is_demanded(&answer) && !abilities.contains(Abilities::TASKS) {
            *abilities |= Abilities::TASKS;
        } else if ResultType::of(&answer) == ResultType::InputRequired {
            call.request = first.clone();
            let result = answer.message.body();
            match ask_client(
                destination,
                call,
                &answer.origin(),
                result.get("inputRequests"),
                |_| true,
            )
            .await?
            {
                Some(responses) => call.request.set(Field::InputResponses, responses),
                // The server only wants to be called again, which needn't be at once.
                None => sleep(Duration::from_millis(50) * round).await,
            }
            if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
                call.request.set(Field::RequestState, state.raw());
            }
        } else {
            return Ok(answer);
        }
        call.sink.begin_round();
        answer = destination
            .follow(call, Affinity::Prefer(answer.origin().link))
            .await?;
    }
    if ResultType::of(&answer) != ResultType::InputRequired {
        return Ok(answer);
    }
    let server = destination.backend.name();
    Err(Failure::internal(
        "refused",
        format!("Server \"{server}\": it still asks for input after {MAX_ROUNDS} rounds"),
    ))
}

/// Puts the `wanted` questions to the client all at once, and returns the `inputResponses`.
pub(super) async fn ask_client(
    destination: &Destination,
    call: &Call,
    origin: &Origin,
    requests: Option<Json<'_>>,
    mut wanted: impl FnMut(&str) -> bool,
) -> Result<Option<String>, Failure> {
    let server = destination.backend.name();
    let failed =
        |label, cause: &str| Failure::internal(label, format!("Server \"{server}\": {cause}"));
    let keyed = requests
        .into_iter()
        .flat_map(Json::members)
        .filter_map(|member| Some((member.key.as_str()?, member.value)));
    let requests: Vec<_> = keyed.filter(|(key, _)| wanted(key)).collect();
    if requests.len() > MAX_QUESTIONS {
        return Err(failed(
            "refused",
            &format!("it asks more than {MAX_QUESTIONS} questions at once"),
        ));
    }
    let mut questions = Vec::new();
    for (key, request) in &requests {
        let question = question(
            *request,
            &Label {
                set_size: requests.len(),
                key: key.to_string(),
            },
        );
        let needs = Abilities::needed_for(&question)
            .ok_or_else(|| failed("refused", "it asks an unknown kind of question"))?;
        if !call.client.capabilities.abilities.covers(needs) {
            tracing::warn!(%server, "it asked for {}, which this client can't be asked", question.method());
            return Err(missing_capability(needs, &question.method()));
        }
        questions.push((key, Ask::new(question, origin.clone())));
    }
    let answers = questions
        .into_iter()
        .map(|(key, (ask, answer))| async move {
            let _ = call.sink.ask(ask);
            match answer.wait().await {
                Some(response) if response.kind() == Kind::Result => Ok(format!(
                    "{}:{}",
                    quote(key),
                    String::from_utf8_lossy(&response.edited_body())
                )),
                Some(error) => Err(failed(
                    "refused",
                    &format!(
                        "the client refused its question: {}",
                        error.describe_error()
                    ),
                )),
                None => Err(failed("lost", "the client did not answer its question")),
            }
        });
    let ceiling = destination.backend.config.max_request_time.0;
    let answers = timeout_at(
        call.started + ceiling,
        try_join_all(answers.collect::<Vec<_>>()),
    )
    .await;
    let answers = answers.map_err(|_| {
        failed(
            "timeout",
            &format!("timed out: no answer from the client within {ceiling:?} (maxRequestTime)"),
        )
    })??;
    Ok((!answers.is_empty()).then(|| format!("{{{}}}", answers.join(","))))
}

/// An input request as a legacy request.
fn question(request: Json, label: &Label) -> Message {
    let method = request
        .get_str("method")
        .filter(|method| method.chars().all(|c| c.is_ascii_alphabetic() || c == '/'));
    let params = request.get("params").filter(|params| params.is_object());
    let mut question = Message::request(
        &method.unwrap_or_default(),
        params.map_or(&b"{}"[..], Json::raw),
    );
    question.set_id(quote(&label.to_string()).as_bytes());
    let (params, edits) = question.edit();
    if params.get("mode").is_some_and(|mode| mode.is("url"))
        && params.get("elicitationId").is_none()
    {
        edits.set(
            params,
            "elicitationId",
            format!("\"{:032x}\"", fastrand::u128(..)),
        );
    }
    question.commit();
    question
}
