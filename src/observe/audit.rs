//! The audit log: one JSON line for each call.

use std::{
    borrow::Cow,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Observer,
    outlet::{Outlet, Patience},
};
use crate::{config, os};

const FORMAT_VERSION: u32 = 1;
const PATIENCE: Patience = Patience {
    backlog: 64 << 20,
    flush: Duration::from_secs(10),
};

#[derive(Debug, thiserror::Error)]
#[error("can't append to the audit log {}: {source}; set gateway.audit.file to a file in a writable directory", file.display())]
pub(crate) struct AuditError {
    file: PathBuf,
    source: io::Error,
}

/// One finished call.
pub(crate) struct AuditRecord<'a> {
    pub(crate) principal: &'a str,
    pub(crate) method: &'a str,
    pub(crate) server: Option<&'a str>,
    /// The tool, prompt or resource.
    pub(crate) name: Option<&'a str>,
    pub(crate) outcome: &'a str,
    pub(crate) duration: Duration,
    /// Raw JSON.
    pub(crate) arguments: Option<&'a [u8]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    version: u32,
    time: String,
    principal: Cow<'a, str>,
    method: Cow<'a, str>,
    server: Option<&'a str>,
    name: Option<Cow<'a, str>>,
    outcome: &'a str,
    duration_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Box<RawValue>>,
}

/// Dropping it, or flushing its observer, writes the lines that still wait.
pub(crate) struct Audit {
    outlet: Arc<Outlet>,
    observer: Arc<Observer>,
    wants_arguments: bool,
}

impl Audit {
    pub(crate) fn open(
        config: &config::Audit,
        observer: Arc<Observer>,
    ) -> Result<Self, AuditError> {
        let failed = |source| AuditError {
            file: config.file.clone(),
            source,
        };
        let path = config.file.clone();
        let mut file = os::open_private_log(&path).map_err(failed)?;
        let lost = observer.metrics.lost_audit_lines();
        let write = move |lines: &[u8], refused| {
            // Opening it again follows a rotation without being told.
            if let Ok(current) = os::open_private_log(&path) {
                file = current;
            }
            if let Err(error) = file.write_all(lines) {
                lost.increment(memchr::memchr_iter(b'\n', lines).count() as u64);
                tracing::error!(file = %path.display(), "audit lines were lost: {error}");
            }
            if refused > 0 {
                lost.increment(refused);
                tracing::error!(file = %path.display(), "{refused} audit lines were lost: the file is too slow");
            }
        };
        let outlet = Arc::new(Outlet::open("audit", PATIENCE, write).map_err(failed)?);

        let mut audits = observer.audits.lock();
        audits.retain(|audit| audit.strong_count() > 0);
        audits.push(Arc::downgrade(&outlet));
        drop(audits);
        Ok(Self {
            outlet,
            observer,
            wants_arguments: config.arguments,
        })
    }

    pub(crate) fn wants_arguments(&self) -> bool {
        self.wants_arguments
    }

    pub(crate) fn record(&self, record: AuditRecord<'_>) {
        let secrets = &self.observer.secrets;
        let arguments = record.arguments.filter(|_| self.wants_arguments);
        let arguments = arguments.map(|json| secrets.mask_json(&String::from_utf8_lossy(json)));
        let line = Line {
            version: FORMAT_VERSION,
            time: format!("{:.3}", jiff::Timestamp::now()),
            principal: secrets.mask(record.principal),
            method: secrets.mask(record.method),
            server: record.server,
            name: record.name.map(|name| secrets.mask(name)),
            outcome: record.outcome,
            duration_ms: record.duration.as_micros() as f64 / 1000.0,
            arguments: arguments.and_then(|json| RawValue::from_string(json).ok()),
        };
        if let Ok(line) = serde_json::to_vec(&line) {
            self.outlet.send(&line);
        }
    }
}
