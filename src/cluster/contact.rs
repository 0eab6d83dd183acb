//! How a replica is reached, as it tells the others through the store.

use std::{io, net::SocketAddr, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::net::{UdpSocket, lookup_host};
use url::Url;

use super::{Cluster, Peer, SetupError, Unavailable, peer::fingerprint, store::key};
use crate::urls::{address_of, is_http};

pub(super) const READ: &str = "return redis.call('GET', KEYS[1])";

/// This replica's listener.
pub(super) struct Door {
    address: Option<SocketAddr>,
    certificate: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Contact {
    pub url: String,
    pub password: String,
    /// The fingerprint of its TLS certificate, whose names are for clients and not for replicas.
    pub certificate: Option<String>,
}

fn context(id: &str) -> [&[u8]; 2] {
    [b"contact/1", id.as_bytes()]
}

/// A path is for a gateway that is nested in another application.
pub(super) fn read_advertised(text: &str) -> Result<Url, SetupError> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let can_be_dialled = |url: &Url| {
        let address = url.host_str().and_then(address_of);
        let is_any = address.is_some_and(|address| address.is_unspecified());
        is_http(url) && !is_any && url.port() != Some(0)
    };
    let url = Url::parse(&format!("{scheme}{text}")).ok();
    url.filter(can_be_dialled)
        .ok_or_else(|| SetupError::Advertise(text.into()))
}

impl Cluster {
    /// Begins to hold a lease, for a listener at `address` with this TLS certificate.
    pub fn join(self: &Arc<Self>, address: Option<SocketAddr>, certificate: Option<&[u8]>) {
        let door = Door {
            address,
            certificate: certificate.map(fingerprint),
        };
        if self.door.set(door).is_ok() {
            tokio::spawn(self.clone().keep_lease());
        }
    }

    /// Sealed under each secret, so that replicas reach one another while a new one rolls out.
    pub(super) async fn sealed_contact(&self) -> Result<String, Unavailable> {
        let certificate = self.door.get().and_then(|door| door.certificate.clone());
        let place = match &self.advertise {
            Some(url) => url[url::Position::BeforeHost..url::Position::AfterPath].to_owned(),
            None => self.own_address().await?.to_string(),
        };
        let scheme = certificate.as_ref().map_or("http", |_| "https");
        let contact = Contact {
            url: format!("{scheme}://{}", place.trim_end_matches('/')),
            password: self.password.clone(),
            certificate,
        };
        tracing::info!("joining the cluster as {}", contact.url);
        let plain = serde_json::to_vec(&contact).unwrap_or_default();
        let sealed = self.sealer.seal_under_each(&context(&self.id), &plain);
        Ok(sealed.join(" "))
    }

    /// A listener on every address is reached at the one that leads to the store.
    async fn own_address(&self) -> io::Result<SocketAddr> {
        let unknown = |what| move || io::Error::other(what);
        let mut bound = (self.door.get().and_then(|door| door.address))
            .ok_or_else(unknown("gateway.listen is not an address"))?;
        if bound.ip().is_unspecified() {
            let store = (self.store.host()).ok_or_else(unknown("the store is a Unix socket"))?;
            let store = lookup_host(store)
                .await?
                .find(|store| store.is_ipv4() || bound.is_ipv6())
                .ok_or_else(unknown("the store has no IPv4 address"))?;
            // This only chooses a route; nothing is sent.
            let socket = UdpSocket::bind((bound.ip(), 0)).await?;
            socket.connect(store).await?;
            bound.set_ip(socket.local_addr()?.ip().to_canonical());
        }
        Ok(bound)
    }

    /// `None` if the replica has left, or has none of this one's secrets.
    pub async fn peer(&self, id: &str) -> Result<Option<Arc<Peer>>, Unavailable> {
        if let Some(peer) = self.peers.get(id) {
            return Ok(Some(peer.clone()));
        }
        let script = self.store.scripts.contact.key(key("contact", id));
        let Some(sealed): Option<String> = self.store.run(&script).await? else {
            return Ok(None);
        };
        let plain = (sealed.split(' ')).find_map(|text| self.sealer.open(&context(id), text));
        let peer = plain.and_then(|plain| Peer::new(serde_json::from_slice(&plain).ok()?));
        if peer.is_none() {
            tracing::warn!("the replica {id} can't be reached: it has another gateway.secret");
        }
        Ok(peer.map(|peer| self.peers.entry(id.into()).or_insert(peer.into()).clone()))
    }

    /// Gives up on each peer that has no lease and doesn't answer.
    pub(super) fn look_for_missing(self: &Arc<Self>, members: &[String]) {
        for entry in self.peers.iter().filter(|it| !members.contains(it.key())) {
            let cluster = self.clone();
            let id = entry.key().clone();
            let peer = entry.clone();
            tokio::spawn(async move {
                if !peer.answers().await {
                    cluster.peers.remove(&id);
                    peer.gone.cancel();
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::read_advertised;

    #[test]
    fn an_advertised_address_is_one_that_can_be_dialled() {
        for text in ["10.0.0.7:8390", "[fd00::7]:8390", "http://app:3000/mcp"] {
            assert!(read_advertised(text).is_ok(), "{text}");
        }
        for text in ["", ":8390", "0.0.0.0:8390", "[::]:1", "a:0", "ftp://a:1"] {
            assert!(read_advertised(text).is_err(), "{text}");
        }
    }
}
