//! A request's server, and the translation of names and URIs on the way there and back.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    Backend, Caller,
    table::{Entry, Fixed, qualify_meta},
    uris::{Mark, is_web_link, looks_like_uri, template_matches},
};
use crate::{
    observe::Operation,
    upstream::{Affinity, Answer, Call, Fault, Placement},
    wire::{
        Edits, Era, Failure, Field, Json, Kind, ListKind, Message, Method, code, headers, quote,
    },
};

#[derive(Clone)]
pub(crate) struct Destination {
    pub backend: Arc<Backend>,
    pub placement: Placement,
    pub affinity: Affinity,
    pub(super) entry: Option<Arc<Entry>>,
    /// The caller gave the server's own URI, and expects it back.
    pub(super) asked_bare: bool,
    /// Not every caller would get the same answer, so no shared cache may keep it.
    pub(super) is_private: bool,
    transparent: bool,
}

impl Destination {
    pub(super) fn new(
        backend: Arc<Backend>,
        entry: Option<Arc<Entry>>,
        placement: Placement,
        transparent: bool,
    ) -> Self {
        Self {
            backend,
            placement,
            affinity: Affinity::None,
            entry,
            asked_bare: false,
            is_private: false,
            transparent,
        }
    }

    /// The era of the link that the call will use, if that is known yet.
    pub fn era(&self) -> Option<Era> {
        self.backend.server.known_era(&self.placement.profile)
    }

    pub fn is_task_only(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.task_only) && self.era() != Some(Era::Modern)
    }

    fn mark(&self) -> Option<&Mark> {
        self.backend.mark.as_ref().filter(|_| !self.transparent)
    }

    /// Only a name from the catalog becomes a label.
    pub(super) fn operation(&self, method: Method) -> Arc<Operation> {
        match self.entry.as_ref().filter(|_| method == Method::CallTool) {
            Some(entry) => {
                let metrics = &self.backend.observer.metrics;
                let new = || {
                    metrics.operation(
                        method.name(),
                        Some(self.backend.name()),
                        Some(&entry.original),
                    )
                };
                entry.operation.get_or_init(new).clone()
            }
            None => self.backend.operation(method),
        }
    }

    /// Gives a call or prompt the server's own name and URIs, its fixed arguments and its headers.
    /// A `mirrored` request has to have come with those headers itself.
    pub(super) fn address_by_name(
        &mut self,
        call: &mut Call,
        caller: &Caller,
        mirrored: bool,
    ) -> Result<(), Failure> {
        if call
            .request
            .get(Field::Arguments)
            .is_some_and(|arguments| !arguments.is_object())
        {
            return Err(Failure::invalid_params("\"arguments\" must be an object"));
        }
        self.restore_uris(call);
        let Some(entry) = &self.entry else {
            // Without a schema, the client's own headers are the best there is.
            let sent = caller
                .headers
                .iter()
                .flat_map(|sent| sent.iter())
                .filter(|_| mirrored);
            let unknown = sent.filter(|(name, _)| name.as_str().starts_with(headers::PARAM_PREFIX));
            call.headers
                .extend(unknown.map(|(name, value)| (name.clone(), value.clone())));
            return Ok(());
        };
        if entry.exposed != entry.original {
            call.request.set(Field::Name, &*entry.quoted_original);
        }
        call.target = Some(entry.original.clone());
        if let Some(sent) = caller.headers.as_ref().filter(|_| mirrored) {
            let is_fixed = |name: &String| entry.fixed.iter().any(|(fixed, _)| fixed == name);
            for mirror in entry
                .mirrors
                .iter()
                .filter(|mirror| !mirror.path.first().is_some_and(is_fixed))
            {
                let (value, numeric) = mirror.value(call.request.get(Field::Arguments)).unzip();
                headers::check(
                    sent,
                    &mirror.header,
                    value.as_deref(),
                    numeric == Some(true),
                )?;
            }
        }
        fix_arguments(entry, call, caller)?;
        if !entry.mirrors.is_empty() {
            call.request.commit();
            let arguments = call.request.get(Field::Arguments);
            let values = entry
                .mirrors
                .iter()
                .filter_map(|mirror| Some((mirror, mirror.value(arguments)?.0)));
            call.headers.extend(
                values.map(|(mirror, value)| (mirror.header.clone(), headers::encode(&value))),
            );
        }
        Ok(())
    }

    /// Gives the server back its own URIs, where one is a whole argument.
    fn restore_uris(&self, call: &mut Call) {
        let Some(mark) = self.mark() else { return };
        let (arguments, edits) = call.request.edit(Field::Arguments);
        if !mark.may_occur_in(arguments.raw()) {
            return;
        }
        arguments.each_string(&mut |value| {
            // Text that merely starts like a qualified URI is not one.
            let text = Some(value)
                .filter(|value| value.raw().len() <= 16 * 1024)
                .and_then(Json::as_str);
            let original = text.and_then(|text| mark.restore(&text));
            if let Some(original) = original.filter(|uri| looks_like_uri(uri)) {
                edits.replace(value, quote(&original));
            }
        });
    }

    /// Sends a request to the server.
    pub async fn send(&self, call: &Call, affinity: Affinity) -> Result<Answer, Failure> {
        self.timed(call, affinity)
            .await
            .map_err(|fault| self.backend.failure(&fault))
    }

    /// Sends a later request of a call that has started, so no failure may say that it hasn't.
    pub async fn follow(&self, call: &Call, affinity: Affinity) -> Result<Answer, Failure> {
        self.timed(call, affinity)
            .await
            .map_err(|fault| self.backend.failure(&fault.within_the_call()))
    }

    async fn timed(&self, call: &Call, affinity: Affinity) -> Result<Answer, Fault> {
        let started = Instant::now();
        let answer = self
            .backend
            .server
            .call(&self.placement, affinity, call)
            .await;
        let error = match &answer {
            Ok(answer) => answer.message.error_code().map(code::label),
            Err(fault) => Some(fault.label()),
        };
        self.operation(call.request.method)
            .forwarded(started.elapsed(), error);
        answer
    }

    /// Puts the server's response to `method` into the endpoint's terms.
    pub fn present(&self, method: Method, answer: &mut Answer) {
        if method == Method::ReadDirectory {
            self.filter_directory(answer);
        }
        // A merged endpoint offers completion if any of its servers does.
        if method == Method::Complete
            && !self.transparent
            && answer.message.error_code() == Some(code::METHOD_NOT_FOUND)
        {
            answer.message = Message::result(r#"{"completion":{"values":[]}}"#);
        }
        let (result, edits) = answer.message.edit();
        if let Some(scope) = self.is_private.then(|| result.get("cacheScope")).flatten() {
            edits.replace(scope, "\"private\"");
        }
        self.qualify(method, answer);
    }

    fn qualify(&self, method: Method, answer: &mut Answer) {
        let Some(mark) = self.mark().filter(|_| !self.asked_bare) else {
            return;
        };
        if !answer.message.may_hold_uris() || !answer.serves_resources() {
            return;
        }
        let is_error = answer.message.kind() == Kind::Error;
        let (body, edits) = answer.message.edit();
        // What the server answers about a URI is its own; elsewhere a web link may be anyone's.
        let all_its_own = method.naming_field() == Some(Field::Uri);
        let qualify = |holder: Json, edits: &mut Edits| {
            let Some((value, uri)) = holder
                .get("uri")
                .and_then(|value| Some((value, value.as_str()?)))
            else {
                return;
            };
            if all_its_own || !is_web_link(&uri) || self.lists(&uri) {
                edits.replace(value, quote(&mark.qualify(&uri)));
            }
        };
        if is_error {
            if all_its_own && let Some(data) = body.get("data") {
                qualify(data, edits);
            }
            return;
        }
        qualify_meta(mark, body, edits);
        for path in method.uri_holders() {
            body.each_at(path, &mut |block| {
                for holder in [Some(block), block.get("resource")].into_iter().flatten() {
                    qualify(holder, edits);
                    qualify_meta(mark, holder, edits);
                }
            });
        }
    }

    /// Leaves out of a directory what the server's filters hide.
    fn filter_directory(&self, answer: &mut Answer) {
        let (result, edits) = answer.message.edit();
        if let Some(resources) = result
            .get("resources")
            .filter(|_| self.backend.is_filtered(ListKind::Resources))
        {
            let offered = |item: &Json| {
                item.get_str("uri")
                    .is_some_and(|uri| self.backend.offers(ListKind::Resources, &uri))
            };
            let kept: Vec<_> = resources
                .elements()
                .filter(offered)
                .map(Json::text)
                .collect();
            edits.replace(resources, format!("[{}]", kept.join(",")));
            answer.message.commit();
        }
    }

    fn lists(&self, uri: &str) -> bool {
        let table = |kind| {
            Some(self.backend.table(
                &self.backend.server.known_items(&self.placement, kind)?,
                kind,
                false,
            ))
        };
        table(ListKind::Resources).is_some_and(|table| table.lists(uri))
            || table(ListKind::Templates).is_some_and(|table| {
                table
                    .entries
                    .iter()
                    .any(|entry| template_matches(&entry.original, uri))
            })
    }
}

/// Whatever the caller sent under a fixed name, in any case, is dropped.
fn fix_arguments(entry: &Entry, call: &mut Call, caller: &Caller) -> Result<(), Failure> {
    if entry.fixed.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = entry.fixed.iter().map(|(name, _)| name).collect();
    let (params, edits) = call.request.message.edit();
    let sent = params.get("arguments").into_iter().flat_map(Json::members);
    let is_fixed = |key: Json| key.position_ignoring_case(&names).is_some();
    for member in sent.filter(|member| is_fixed(member.key)) {
        edits.remove_member(member);
    }
    let mut members = Vec::new();
    for (name, source) in &entry.fixed {
        let value = match source {
            Fixed::Absent => continue,
            Fixed::Json(value) => value.clone(),
            Fixed::Claim(claim) => caller
                .principal
                .claim(claim)
                .map(ToString::to_string)
                .ok_or_else(|| {
                    Failure::invalid_params(format!(
                        "The tool {} needs the claim {claim} in your token",
                        entry.exposed
                    ))
                })?,
        };
        members.push(format!("{}:{value}", quote(name)));
    }
    if !members.is_empty() {
        edits.add_within(params, "arguments", &[members.join(",").as_bytes()]);
    }
    Ok(())
}
