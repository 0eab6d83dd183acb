//! Accounting for one request: its rate, its metrics, its trace and its line in the audit log.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderValue;
use tokio::time::Instant;

use super::{Bucket, Caller, Destination, Reach, Router};
use crate::{
    observe::{AuditRecord, Operation, Trace},
    upstream::Call,
    wire::{Failure, Field, Json, Method, Outcome, Target, code, headers, quote},
};

/// Written when dropped, so that a cancelled request is recorded too.
pub(crate) struct Record<'a> {
    router: &'a Router,
    caller: &'a Caller,
    method: Method,
    started: Instant,
    operation: Option<Arc<Operation>>,
    error: Option<&'static str>,
    trace: Option<Box<Trace>>,
    audited: Option<Box<Audited>>,
}

struct Audited {
    server: Option<Arc<str>>,
    name: Option<String>,
    arguments: Option<Bytes>,
}

impl<'a> Record<'a> {
    pub fn begin(router: &'a Router, caller: &'a Caller, call: &Call) -> Self {
        let request = &call.request;
        let started = call.started;
        let is_call = request.method.target() != Target::None || request.method == Method::Other;
        let audited = router.audit.as_ref().filter(|_| is_call).map(|audit| {
            let arguments = request
                .get(Field::Arguments)
                .filter(|_| audit.wants_arguments());
            let name = request
                .target_name()
                .ok()
                .map(|name| format!("{name:.1000}"));
            Box::new(Audited {
                server: None,
                name,
                arguments: arguments.map(Json::share),
            })
        });
        Self {
            router,
            caller,
            method: request.method,
            started,
            operation: None,
            error: Some("cancelled"),
            trace: None,
            audited,
        }
    }

    /// Notes where the request goes, and passes its trace context on.
    pub fn bound_for(&mut self, destination: &Destination, call: &mut Call) {
        let server = destination.backend.name();
        let name = destination.entry.as_ref().map(|entry| &*entry.original);
        self.operation = Some(destination.operation(self.method));
        if let Some(audited) = &mut self.audited {
            audited.server = Some(server.clone());
            audited.name = call
                .target
                .as_deref()
                .map(str::to_owned)
                .or(audited.name.take());
        }
        let tracer = &self.router.context.observer.tracer;
        if !tracer.is_enabled() {
            return;
        }
        let in_meta = call.request.get_str(Field::Traceparent);
        let in_header = self.caller.header(&headers::TRACEPARENT);
        let state = call
            .request
            .get(Field::Meta)
            .and_then(|meta| meta.get_str("tracestate"));
        let state = state
            .as_deref()
            .or(self.caller.header(&headers::TRACESTATE));
        self.trace = tracer
            .start(
                self.method.name(),
                server,
                name,
                in_meta.as_deref().or(in_header),
                state,
            )
            .map(Box::new);
        if let Some(parent) = self.trace.as_ref().map(|trace| trace.traceparent()) {
            let carried = [
                (&headers::TRACEPARENT, Some(parent.as_str())),
                (&headers::TRACESTATE, state),
            ];
            let header = |(name, value): (&http::HeaderName, Option<&str>)| {
                Some((name.clone(), HeaderValue::from_str(value?).ok()?))
            };
            call.headers.extend(carried.into_iter().filter_map(header));
            call.request.set(Field::Traceparent, quote(&parent));
        }
    }

    pub fn end(mut self, outcome: &Outcome) {
        self.error = match outcome {
            Ok(response) => response.error_code().map(code::label).or_else(|| {
                let failed = self.method == Method::CallTool
                    && response.body().get("isError").is_some_and(Json::is_true);
                failed.then_some("tool_error")
            }),
            Err(failure) => Some(failure.label()),
        };
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let duration = self.started.elapsed();
        let method = self.method.name();
        let metrics = &self.router.context.observer.metrics;
        self.operation
            .take()
            .unwrap_or_else(|| metrics.operation(method, None, None))
            .served(duration, self.error);
        if let Some(trace) = self.trace.take() {
            trace.finish(self.error);
        }
        if let Some((audit, audited)) = self.router.audit.as_ref().zip(self.audited.as_ref()) {
            audit.record(AuditRecord {
                principal: &self.caller.principal.id,
                method,
                server: audited.server.as_deref(),
                name: audited.name.as_deref(),
                outcome: self.error.unwrap_or("ok"),
                duration,
                arguments: audited.arguments.as_deref(),
            });
        }
    }
}

impl Reach<'_> {
    /// Counts a call against its principal's rate, and then its server's.
    pub async fn admit(&self, destination: &Destination) -> Result<(), Failure> {
        let server = destination.backend.name();
        let limits = [
            (
                Bucket::Principal(&self.caller.principal.id),
                self.topology.rate_limit,
            ),
            (
                Bucket::Server(server),
                destination.backend.config.rate_limit,
            ),
        ];
        for (bucket, limit) in limits {
            let Some(limit) = limit else { continue };
            if let Err(wait) = self.router.throttle.admit(bucket, limit).await {
                self.router.context.observer.metrics.refused("rate_limit");
                let whose = if matches!(bucket, Bucket::Server(_)) {
                    format!("Server \"{server}\" allows")
                } else {
                    "You may make".into()
                };
                let message = format!(
                    "Rate limit exceeded. {whose} {} calls in {:?}; try again in {wait:.1?}",
                    limit.requests, limit.per.0
                );
                return Err(Failure::internal("rate_limit", message).with_retry_after(wait));
            }
        }
        Ok(())
    }
}
