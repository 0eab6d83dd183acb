//! Making a response valid for the revision that the client negotiated.

use serde_json::json;

use super::missing_capability;
use crate::{
    upstream::{Answer, Call},
    wire::{
        Abilities, Edits, Era, Failure, Field, IDENTITY, Json, Kind, Message, Method, Outcome,
        Revision, code, meta, quote,
    },
};

/// `from` is the era of the server that answered, or `None` for the gateway itself.
pub(crate) fn revise(outcome: Outcome, method: Method, from: Option<Era>, to: Revision) -> Outcome {
    let mut response = match outcome {
        Err(failure) if failure.code() == code::RESOURCE_NOT_FOUND && to.era() == Era::Modern => {
            return Err(failure.with_code(code::INVALID_PARAMS));
        }
        outcome => outcome?,
    };
    match (response.kind(), to.era()) {
        (Kind::Error, _) => revise_error(&mut response, method, from, to.era()),
        (_, Era::Modern) => complete(&mut response, method, from),
        (_, Era::Legacy) => {
            if to < Revision::Jun2025 {
                replace_newer_content(&mut response, method, to);
            }
            if from == Some(Era::Modern) {
                strip_modern(&mut response, method);
            }
        }
    }
    Ok(response)
}

fn revise_error(response: &mut Message, method: Method, from: Option<Era>, to: Era) {
    let revised = match (response.error_code(), to) {
        (Some(code::RESOURCE_NOT_FOUND), Era::Modern) => code::INVALID_PARAMS,
        (Some(code::INVALID_PARAMS), Era::Legacy)
            if method == Method::ReadResource && from == Some(Era::Modern) =>
        {
            code::RESOURCE_NOT_FOUND
        }
        // These would be about the gateway's request, and not the client's.
        (Some(code::HEADER_MISMATCH | code::UNSUPPORTED_VERSION), _) => code::INTERNAL_ERROR,
        // The modern era reserves these, so a legacy server means something else by them.
        (Some(-32099..=-32023), Era::Modern) if from == Some(Era::Legacy) => code::INTERNAL_ERROR,
        _ => return,
    };
    let (error, edits) = response.edit();
    edits.set(error, "code", revised.to_string());
}

/// Adds what every modern result has.
fn complete(response: &mut Message, method: Method, from: Option<Era>) {
    let (result, edits) = response.edit();
    let result_type = result.get("resultType");
    if result_type.is_none() {
        edits.add(result, &[br#""resultType":"complete""#]);
    }
    if from.is_none() {
        edits.add_meta(result, meta::SERVER_INFO, IDENTITY);
    } else if method.is_cacheable() && result_type.is_none_or(|kind| kind.is("complete")) {
        for (key, cautious) in [("ttlMs", "0"), ("cacheScope", "\"private\"")] {
            if result.get(key).is_none() {
                edits.set(result, key, cautious);
            }
        }
    }
}

/// Names the one that the modern client is talking to: on a merged endpoint, the gateway.
pub(super) fn identify(answer: &mut Answer, transparent: bool) {
    if answer.message.kind() != Kind::Result || transparent && answer.era() == Era::Modern {
        return;
    }
    let server = transparent.then(|| answer.description());
    let era = answer.era();
    let identity = server
        .as_ref()
        .and_then(|server| server.identity())
        .map_or(IDENTITY.as_bytes(), Json::raw);
    let (result, edits) = answer.message.edit();
    match result.path(&["_meta", meta::SERVER_INFO]) {
        Some(own) => edits.replace(own, identity),
        None if era == Era::Legacy => edits.add_meta(result, meta::SERVER_INFO, identity),
        None => {}
    }
}

/// Removes what legacy clients don't expect; some check an empty result strictly.
fn strip_modern(response: &mut Message, method: Method) {
    let (result, edits) = response.edit();
    for member in result.members() {
        let key = member.key;
        let value = member.value;
        let unwanted = if key.is("_meta") {
            edits.remove(value, &[meta::SERVER_INFO]);
            value.members().next().is_some()
                && value.members().all(|inner| inner.key.is(meta::SERVER_INFO))
        } else if key.is("structuredContent") && !value.is_object() && method == Method::CallTool {
            // Only an object is valid here, so any other value travels as text.
            if result
                .get("content")
                .is_none_or(|content| content.elements().next().is_none())
            {
                edits.set(result, "content", format!("[{}]", text_block(value.text())));
            }
            true
        } else {
            key.is("resultType")
                || method.is_cacheable() && (key.is("ttlMs") || key.is("cacheScope"))
        };
        if unwanted {
            edits.remove_member(member);
        }
    }
}

fn text_block(text: &str) -> serde_json::Value {
    json!({ "type": "text", "text": text })
}

/// Puts text in the place of content that the revision lacks.
fn replace_newer_content(response: &mut Message, method: Method, to: Revision) {
    let stand_in = |block: Json| {
        let field = |key| block.get_str(key).unwrap_or_default();
        match &*field("type") {
            "resource_link" => Some(format!(
                "Resource {}: {} {}",
                field("name"),
                field("uri"),
                field("description")
            )),
            "audio" if to < Revision::Mar2025 => Some(format!(
                "[Audio ({}) that revision {} can't carry]",
                field("mimeType"),
                to.as_str()
            )),
            _ => None,
        }
    };
    let replace_all = |result: Json, edits: &mut Edits| {
        let mut found = false;
        for path in method.uri_holders() {
            result.each_at(path, &mut |block| {
                if let Some(text) = stand_in(block) {
                    edits.replace(block, text_block(text.trim_end()).to_string());
                    found = true;
                }
            });
        }
        found
    };
    if replace_all(response.body(), &mut Edits::default()) {
        // The text has to show the qualified URI.
        response.commit();
        let (result, edits) = response.edit();
        replace_all(result, edits);
    }
}

/// One member of `inputRequests`, without what only legacy questions have.
pub(super) fn input_request(key: &str, method: &str, params: Json) -> String {
    let mut edits = Edits::default();
    edits.remove(params, &["elicitationId", "task"]);
    if let Some(meta) = params.get("_meta") {
        edits.remove(meta, &[meta::RELATED_TASK, "progressToken"]);
    }
    let params = if params.is_object() {
        edits.apply(params)
    } else {
        "{}".into()
    };
    format!(
        r#"{}:{{"method":{},"params":{}}}"#,
        quote(key),
        quote(method),
        String::from_utf8_lossy(&params)
    )
}

/// Turns a legacy server's "visit these URLs, then call again" into the modern way of saying so.
pub(super) fn ask_for_urls(response: &mut Message, call: &Call) -> Result<(), Failure> {
    if response.error_code() != Some(code::URL_ELICITATION_REQUIRED) {
        return Ok(());
    }
    let answers = call
        .request
        .get(Field::InputResponses)
        .into_iter()
        .flat_map(Json::members);
    if answers
        .filter_map(|answer| answer.value.get("action"))
        .any(|action| !action.is("accept"))
    {
        return Err(Failure::internal(
            "refused",
            "The server needs a visit to its URL, which was declined",
        ));
    }
    let elicitations = response
        .body()
        .path(&["data", "elicitations"])
        .into_iter()
        .flat_map(Json::elements);
    let request =
        |(number, params)| input_request(&format!("url-{number}"), "elicitation/create", params);
    let requests: Vec<_> = (1..).zip(elicitations).map(request).collect();
    let needs = Abilities::ELICITATION | Abilities::ELICITATION_URL;
    if requests.is_empty()
        || !call.request.method.can_ask()
        || !call.client.capabilities.abilities.covers(needs)
    {
        return Err(missing_capability(needs, "URL elicitation"));
    }
    *response = Message::result(format!(
        r#"{{"resultType":"input_required","inputRequests":{{{}}}}}"#,
        requests.join(",")
    ));
    Ok(())
}
