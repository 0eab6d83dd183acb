//! The library's API: a gateway inside another program, with servers mounted in process.

use std::{
    path::Path,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering},
};

use axum::Router;
use rmcp::{
    RoleServer, ServerHandler, model::ProgressNotificationParam, service::RequestContext, tool,
    tool_handler, tool_router,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::Command,
};
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

rmcp::elicit_safe!(Person);

#[derive(Default)]
struct Counter(AtomicUsize);

#[tool_router]
impl Counter {
    /// Counts the calls to this instance.
    #[tool]
    fn count(&self) -> String {
        (self.0.fetch_add(1, Ordering::Relaxed) + 1).to_string()
    }

    /// Reports one step.
    #[tool]
    async fn work(&self, context: RequestContext<RoleServer>) -> String {
        let step = ProgressNotificationParam::new(context.meta.get_progress_token().unwrap(), 1.0);
        context.peer.notify_progress(step).await.unwrap();
        "done".into()
    }

    /// Asks the user's name, in the legacy way.
    #[tool]
    async fn greet(&self, context: RequestContext<RoleServer>) -> String {
        match context.peer.elicit::<Person>("Name?").await {
            Ok(person) => format!("Hello, {}", person.unwrap().name),
            Err(error) => error.to_string(),
        }
    }
}

#[tool_handler]
impl ServerHandler for Counter {}

fn builder(config: &Value) -> trunkline::Builder {
    let config = config.to_string().parse().unwrap();
    trunkline::Gateway::builder(config).mount("counter", Counter::default)
}

/// Serves `router` until the handle is dropped, and gives its origin.
async fn serve(router: Router) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    (origin, AbortOnDropHandle::new(server))
}

#[tokio::test]
async fn the_example_serves_its_own_server_beside_a_configured_one() {
    let mock = Mock::start(Kind::Http).await;
    let directory = tempfile::tempdir().unwrap();
    let config = directory.path().join("config.json");
    std::fs::write(
        &config,
        json!({"mcpServers": {"a": mock.entry()}}).to_string(),
    )
    .unwrap();
    let program = Path::new(env!("CARGO_BIN_EXE_trunkline")).with_file_name("examples/embed");
    let mut command = Command::new(program);
    command.arg("127.0.0.1:0").arg(config).env_clear();
    let mut example = command
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(example.stderr.take().unwrap()).lines();
    let banner = within("the banner", lines.next_line())
        .await
        .unwrap()
        .unwrap();
    let origin = banner
        .trim_start_matches("MCP endpoint: ")
        .trim_end_matches("/mcp");

    each([Wire::LEGACY, Wire::Modern, Wire::Sse], async |wire| {
        let client = Dial::new(origin, wire).connect().await;
        let passage = json!({"text": "one two three"});
        assert_eq!(
            client.text("editor__count_words", passage.clone()).await,
            "3"
        );
        assert_eq!(
            client.text("a__echo", passage.clone()).await,
            "one two three"
        );
        let prompt = json!({"name": "editor__shorten", "arguments": passage});
        let messages = &client.result("prompts/get", prompt).await["messages"];
        assert_eq!(
            messages[0]["content"]["text"],
            "Say this in half the words: one two three"
        );
    })
    .await;
    let own_route = Reply::to(http().get(format!("{origin}/hello"))).await;
    assert_eq!(own_route.body, "Hello from your own route");
}

#[tokio::test]
async fn each_owner_has_its_own_instance_and_hears_its_progress() {
    let (origin, _server) = serve(builder(&json!({})).build().unwrap().router()).await;
    for (name, wire) in pairs(&["ann", "bob"], &Wire::ERAS) {
        let client = Dial::new(&origin, wire).name(name).connect().await;
        assert_eq!(client.text("counter__count", json!({})).await, "1");
        assert_eq!(client.text("counter__count", json!({})).await, "2");
        let sent = client.begin_call("counter__work", json!({}));
        assert_eq!(text_of(&client.outcome(&sent).await), "done");
        assert_eq!(
            client.next("notifications/progress").await["params"]["progressToken"],
            "token"
        );
    }
}

#[tokio::test]
async fn an_entry_of_the_same_name_holds_a_mounted_servers_settings() {
    let entry = json!({"protocol": "legacy", "prefix": "c", "tools": {"allow": ["greet"]}});
    let gateway = builder(&json!({"mcpServers": {"counter": entry}}))
        .build()
        .unwrap();
    let (origin, _server) = serve(gateway.router()).await;
    each(Wire::ERAS, async |wire| {
        let client = Dial::new(&origin, wire)
            .name("ann")
            .answering()
            .connect()
            .await;
        assert_eq!(client.tool_names().await, ["c__greet"]);
        assert_eq!(client.text("c__greet", json!({})).await, "Hello, ann");
    })
    .await;
}

#[tokio::test]
async fn a_nested_router_keeps_its_endpoints_and_its_guards() {
    let settings = json!({
        "auth": {"apiKeys": {"ci": "key-of-the-caller"}},
        "profiles": {"few": {"tools": {"allow": ["count"]}}},
    });
    let gateway = builder(&json!({"gateway": settings})).build().unwrap();
    let (origin, _server) = serve(Router::new().nest("/tools", gateway.router())).await;
    let dial = |wire, prefix| {
        Dial::new(&origin, wire)
            .under(prefix)
            .bearer("key-of-the-caller")
    };
    each([Wire::LEGACY, Wire::Modern, Wire::Sse], async |wire| {
        let profile = dial(wire, "/tools/profiles/few").connect().await;
        assert_eq!(profile.tool_names().await, ["counter__count"]);
        let direct = dial(wire, "/tools/servers/counter").connect().await;
        assert_eq!(direct.tool_names().await, ["count", "greet", "work"]);
    })
    .await;
    let stranger = Dial::new(&origin, Wire::Modern)
        .under("/tools")
        .open()
        .await;
    let request = stranger.post(&stranger.message("tools/list", json!({})));
    assert_eq!(Reply::to(request).await.status, 401);
}

#[tokio::test]
async fn shutting_down_ends_the_configured_servers() {
    let mock = Mock::start(Kind::Stdio).await;
    let gateway = builder(&json!({"mcpServers": {"a": mock.entry()}}))
        .build()
        .unwrap();
    let (origin, _server) = serve(gateway.router()).await;
    let client = Dial::new(&origin, Wire::LEGACY).connect().await;
    client.text("a__count", json!({})).await;
    let children = mock.links();
    assert!(!children.is_empty());
    within("the shutdown", gateway.shutdown()).await;
    until("the children to end", || {
        !children.iter().any(|pid| is_running(pid))
    })
    .await;
}
