//! A bare connection, for what an HTTP library would refuse to send.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Gateway, within};

pub struct Socket(TcpStream);

impl Socket {
    /// Connects to the MCP listener and sends this text.
    pub async fn send(gateway: &Gateway, text: &str) -> Self {
        let mut stream = TcpStream::connect(gateway.address()).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        Self(stream)
    }

    /// Reads until `text` has come or the connection ends, and returns all that came.
    pub async fn read_until(&mut self, text: &str) -> String {
        let mut bytes = Vec::new();
        within("the gateway's bytes", async {
            while !String::from_utf8_lossy(&bytes).contains(text)
                && matches!(self.0.read_buf(&mut bytes).await, Ok(1..))
            {}
        })
        .await;
        String::from_utf8_lossy(&bytes).into()
    }

    /// Reads until the gateway ends the connection.
    pub async fn read_to_end(&mut self) -> String {
        self.read_until("\0").await
    }
}
