//! A gateway inside your own axum application, with a server of your own beside the configured ones.
//!
//! ```sh
//! cargo run --example embed -- 127.0.0.1:8390 [CONFIG]...
//! ```

use std::{env, error::Error, net::SocketAddr};

use axum::routing::get;
use rmcp::{
    ServerHandler,
    handler::server::wrapper::Parameters,
    model::{PromptMessage, Role},
    prompt, prompt_handler, prompt_router, tool, tool_handler, tool_router,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;
use trunkline::{Gateway, config::Config};

#[derive(Deserialize, JsonSchema)]
struct Passage {
    /// The text to work on.
    text: String,
}

struct Editor;

#[tool_router]
impl Editor {
    /// Counts the words in a text.
    #[tool(annotations(read_only_hint = true))]
    fn count_words(&self, Parameters(passage): Parameters<Passage>) -> String {
        passage.text.split_whitespace().count().to_string()
    }
}

#[prompt_router]
impl Editor {
    /// Asks for a shorter version of a text.
    #[prompt]
    async fn shorten(&self, Parameters(passage): Parameters<Passage>) -> Vec<PromptMessage> {
        let request = format!("Say this in half the words: {}", passage.text);
        vec![PromptMessage::new_text(Role::User, request)]
    }
}

#[tool_handler]
#[prompt_handler]
impl ServerHandler for Editor {}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let address: SocketAddr = arguments
        .next()
        .as_deref()
        .unwrap_or("127.0.0.1:8390")
        .parse()?;
    let gateway = Gateway::builder(Config::load(arguments)?)
        .mount("editor", || Editor)
        .build()?;
    let application = gateway
        .router()
        .route("/hello", get("Hello from your own route"));

    let listener = TcpListener::bind(address).await?;
    eprintln!("MCP endpoint: http://{}/mcp", listener.local_addr()?);
    let stopped = async move {
        tokio::signal::ctrl_c().await.ok();
        // First, because axum waits for open streams, and this closes them.
        gateway.shutdown().await;
    };
    axum::serve(listener, application)
        .with_graceful_shutdown(stopped)
        .await?;
    Ok(())
}
