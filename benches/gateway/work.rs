//! The unit of work that a row repeats, and the check on each answer.

use memchr::memmem;

use crate::{
    Result,
    client::{Client, Reply, excerpt},
    payload::{self, quoted},
    setup::Setup,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// A small call, whose answer is its own.
    Echo,
    Text {
        bytes: usize,
    },
    Image {
        bytes: usize,
    },
    /// A call with large arguments.
    Store {
        bytes: usize,
    },
    Progress {
        steps: usize,
    },
    List,
    Search,
    /// The handshake, some small calls, and DELETE.
    Session {
        calls: usize,
    },
    /// One `list_changed` from the upstream, heard on every stream.
    Announce {
        streams: usize,
    },
}

/// A [`Work`] with its payload made.
pub struct Job {
    work: Work,
    /// What the gateway puts before a tool's name.
    prefix: &'static str,
    tools: usize,
    /// The large JSON string that is sent or expected.
    payload: String,
    stored: String,
}

impl Job {
    pub fn new(setup: &Setup, prefix: &'static str) -> Self {
        let text = match setup.work {
            Work::Text { bytes } | Work::Store { bytes } => payload::source_code(bytes),
            Work::Image { bytes } => payload::image(bytes),
            _ => String::new(),
        };
        Self {
            work: setup.work,
            prefix,
            tools: setup.servers * setup.tools,
            payload: quoted(&text),
            stored: format!(r#""stored {} bytes""#, text.len()),
        }
    }

    /// Does the work once. `serial` tells this time from every other.
    pub async fn run(&self, client: &mut Client, serial: u64) -> Result<()> {
        match self.work {
            Work::Echo => self.echo(client, serial).await,
            Work::Text { bytes } => self.read(client, "read_text", bytes).await,
            Work::Image { bytes } => self.read(client, "read_image", bytes).await,
            Work::Store { .. } => {
                let arguments = format!(r#"{{"text":{}}}"#, self.payload);
                let reply = client.call(&self.tool("store"), &arguments, None).await?;
                expect(&reply, &self.stored)
            }
            Work::Progress { steps } => {
                let tool = self.tool("count");
                let arguments = format!(r#"{{"size":{steps}}}"#);
                let reply = client.call(&tool, &arguments, Some(serial)).await?;
                if reply.progress != steps {
                    return Err(format!("{} of {steps} notices arrived", reply.progress).into());
                }
                expect(&reply, r#""counted""#)
            }
            Work::List | Work::Announce { .. } => self.list(client).await,
            Work::Search => {
                let (query, name) = payload::query(serial);
                let arguments = format!(r#"{{"query":"{query}"}}"#);
                expect(&client.call("search_tools", &arguments, None).await?, &name)
            }
            Work::Session { calls } => {
                client.close().await?;
                client.initialize().await?;
                for _ in 0..calls {
                    self.echo(client, serial).await?;
                }
                Ok(())
            }
        }
    }

    fn tool(&self, name: &str) -> String {
        [self.prefix, name].concat()
    }

    async fn echo(&self, client: &mut Client, serial: u64) -> Result<()> {
        let text = format!(r#""{serial}: what is the weather in Lisbon today?""#);
        let arguments = format!(r#"{{"text":{text}}}"#);
        let reply = client.call(&self.tool("echo"), &arguments, None).await?;
        expect(&reply, &text)
    }

    async fn read(&self, client: &mut Client, tool: &str, bytes: usize) -> Result<()> {
        let arguments = format!(r#"{{"size":{bytes}}}"#);
        let reply = client.call(&self.tool(tool), &arguments, None).await?;
        expect(&reply, &self.payload)
    }

    async fn list(&self, client: &mut Client) -> Result<()> {
        let reply = client.list().await?;
        // Some peers add tools of their own.
        let listed = memmem::find_iter(&reply.message, r#""inputSchema""#).count();
        if listed < self.tools {
            let tools = self.tools;
            let got = excerpt(&reply.message);
            return Err(format!("{listed} of {tools} tools are listed in {got}").into());
        }
        Ok(())
    }
}

/// Checks that the reply holds `wanted` byte for byte. Only its start is searched for, since a
/// search for a megabyte costs far more than a comparison.
fn expect(reply: &Reply, wanted: &str) -> Result<()> {
    let message = &reply.message;
    let wanted = wanted.as_bytes();
    let start = &wanted[..wanted.len().min(32)];
    if memmem::find_iter(message, start).any(|at| message[at..].starts_with(wanted)) {
        return Ok(());
    }
    Err(format!("expected {} in {}", excerpt(wanted), excerpt(message)).into())
}
