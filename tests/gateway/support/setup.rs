//! The usual arrangements of mocks behind a gateway.

use serde_json::{Value, json};

use super::{Gateway, Kind, Launch, Mock};

/// One mock, called `a`, behind a gateway.
pub struct Setup {
    kind: Kind,
    switches: Value,
    server: Value,
    gateway: Value,
}

impl Setup {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            switches: json!({}),
            server: json!({}),
            gateway: json!({}),
        }
    }

    /// The mock's switches.
    pub fn switches(self, switches: Value) -> Self {
        Self { switches, ..self }
    }

    /// More settings in the server's entry.
    pub fn server(self, server: Value) -> Self {
        Self { server, ..self }
    }

    /// The `gateway` section.
    pub fn gateway(self, gateway: Value) -> Self {
        Self { gateway, ..self }
    }

    pub async fn start(self) -> (Mock, Gateway) {
        let mock = Mock::with(self.kind, self.switches).await;
        let servers = json!({"a": mock.entry_with(self.server)});
        let mut launch = Launch::json(json!({"mcpServers": servers, "gateway": self.gateway}));
        if self.kind == Kind::Https {
            launch = launch.env("SSL_CERT_FILE", mock.certificate());
        }
        (mock, launch.start().await)
    }
}

/// One mock, called `a`, with every default.
pub async fn single(kind: Kind) -> (Mock, Gateway) {
    Setup::of(kind).start().await
}

/// The configuration of two mocks, called `a` and `b`.
pub fn both(a: &Mock, b: &Mock) -> Value {
    json!({"mcpServers": {"a": a.entry(), "b": b.entry()}})
}

/// Two mocks of one kind, called `a` and `b`.
pub async fn twins(kind: Kind, switches: Value) -> (Mock, Mock, Gateway) {
    let a = Mock::with(kind, switches.clone()).await;
    let b = Mock::with(kind, switches).await;
    let gateway = Gateway::start(both(&a, &b)).await;
    (a, b, gateway)
}
