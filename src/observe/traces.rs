//! OTLP traces, set up by the standard `OTEL_*` variables. A call is a server span around a client span.

use std::{collections::HashMap, env, sync::Arc, time::Duration};

use opentelemetry::{
    Context, Key, KeyValue,
    propagation::TextMapPropagator,
    trace::{SpanBuilder, SpanKind, Status, TraceContextExt, TracerProvider},
};
use opentelemetry_otlp::{ExporterBuildError, Protocol, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter},
};
use parking_lot::Mutex;

use super::secrets::Secrets;

/// W3C Trace Context asks that this much of a `tracestate` be carried.
const LONGEST_CONTEXT: usize = 512;

#[derive(Debug, thiserror::Error)]
enum SetupError {
    #[error("OTEL_TRACES_EXPORTER is {0:?}; set it to otlp or none")]
    Exporter(String),
    #[error(
        "the OTLP protocol is {0:?}; set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json, and use the collector's HTTP port (4318)"
    )]
    Protocol(String),
    #[error(transparent)]
    Build(#[from] ExporterBuildError),
}

pub(crate) struct Tracer {
    active: Option<(SdkTracerProvider, SdkTracer)>,
    /// Kept for later, since the log starts after the tracer.
    misconfiguration: Mutex<Option<SetupError>>,
    secrets: Arc<Secrets>,
}

/// The spans of one call. Dropped unfinished, they end as `cancelled`.
pub(crate) struct Trace {
    served: Context,
    forwarded: Context,
    error: Option<&'static str>,
}

impl Tracer {
    pub(super) fn from_environment(secrets: Arc<Secrets>) -> Self {
        let headers = otlp_setting("HEADERS").unwrap_or_default();
        let values = headers
            .split(',')
            .filter_map(|header| Some(header.split_once('=')?.1));
        secrets.learn(values.map(|value| {
            percent_encoding::percent_decode_str(value)
                .decode_utf8_lossy()
                .into()
        }));

        let (provider, misconfiguration) = match provider() {
            Ok(provider) => (provider, None),
            Err(error) => (None, Some(error)),
        };
        Self {
            active: provider.map(|provider| (provider.clone(), provider.tracer("trunkline"))),
            misconfiguration: Mutex::new(misconfiguration),
            secrets,
        }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.active.is_some()
    }

    /// Continues the caller's trace, or starts one if it sent none that is valid.
    pub(crate) fn start(
        &self,
        method: &'static str,
        server: &str,
        tool: Option<&str>,
        traceparent: Option<&str>,
        tracestate: Option<&str>,
    ) -> Option<Trace> {
        let (_, tracer) = self.active.as_ref()?;
        let carrier: HashMap<String, String> =
            [("traceparent", traceparent), ("tracestate", tracestate)]
                .into_iter()
                .filter_map(|(key, value)| {
                    Some((
                        key.into(),
                        value.filter(|value| value.len() <= LONGEST_CONTEXT)?.into(),
                    ))
                })
                .collect();
        let caller = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);

        let mut name = method.to_owned();
        let mut attributes = vec![
            KeyValue::new("mcp.method.name", method),
            KeyValue::new("trunkline.server", server.to_owned()),
        ];
        if method == "tools/call" {
            attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        }
        if let Some(tool) = tool.map(|tool| self.secrets.mask(tool).into_owned()) {
            name = format!("{method} {tool}");
            let key = if method == "prompts/get" {
                "gen_ai.prompt.name"
            } else {
                "gen_ai.tool.name"
            };
            attributes.push(KeyValue::new(key, tool));
        }
        let span = SpanBuilder::from_name(name).with_attributes(attributes);
        let within = |parent: &Context, kind| {
            parent.with_span(
                span.clone()
                    .with_kind(kind)
                    .start_with_context(tracer, parent),
            )
        };
        let served = within(&caller, SpanKind::Server);
        let forwarded = within(&served, SpanKind::Client);
        Some(Trace {
            served,
            forwarded,
            error: Some("cancelled"),
        })
    }

    pub(super) fn report_misconfiguration(&self) {
        if let Some(error) = self.misconfiguration.lock().take() {
            tracing::warn!("traces are off: {error}");
        }
    }

    pub(super) fn flush(&self) {
        if let Some((provider, _)) = &self.active {
            // The exporter has logged any failure.
            provider.force_flush().ok();
        }
    }
}

impl Trace {
    /// The value that makes the server's span a child of the gateway's.
    pub(crate) fn traceparent(&self) -> String {
        let mut carrier = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.forwarded, &mut carrier);
        carrier.remove("traceparent").unwrap_or_default()
    }

    pub(crate) fn finish(mut self, error: Option<&'static str>) {
        self.error = error;
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        for span in [self.forwarded.span(), self.served.span()] {
            if let Some(error) = self.error {
                span.set_attribute(KeyValue::new("error.type", error));
                span.set_status(Status::error(error));
            }
            span.end();
        }
    }
}

/// An empty variable counts as unset, as OpenTelemetry specifies.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn otlp_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn provider() -> Result<Option<SdkTracerProvider>, SetupError> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    match variable("OTEL_TRACES_EXPORTER")
        .map(|value| value.to_ascii_lowercase())
        .as_deref()
    {
        None if otlp_setting("ENDPOINT").is_some() => {}
        None | Some("none") => return Ok(None),
        Some(list) if list.split(',').any(|name| name.trim() == "otlp") => {}
        Some(other) => return Err(SetupError::Exporter(other.into())),
    }
    let protocol = match otlp_setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => return Err(SetupError::Protocol(other.into())),
    };
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_protocol(protocol)
        .build()?;

    let mut resource = Resource::builder()
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let name = Resource::builder().build().get(&Key::new("service.name"));
    if name.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
        resource = resource.with_service_name("trunkline");
    }
    let provider = SdkTracerProvider::builder().with_resource(resource.build());
    Ok(Some(
        provider.with_batch_exporter(Reporting(exporter)).build(),
    ))
}

/// Logs failed exports, of which the SDK says nothing.
#[derive(Debug)]
struct Reporting(opentelemetry_otlp::SpanExporter);

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        let result = self.0.export(batch).await;
        result.inspect_err(|error| {
            tracing::warn!("{spans} spans did not reach the OTLP endpoint: {error}")
        })
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
