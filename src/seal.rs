//! Sealing what leaves the gateway and comes back, so that it can't be read, altered or moved.

use aws_lc_rs::{
    aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    error::Unspecified,
    hkdf, hmac,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use crate::config::GatewayConfig;

const VERSION: &str = "t1.";

/// Sealing is deterministic, so that a task keeps one id.
pub(crate) struct Sealer {
    /// The first seals, and all open.
    keys: Vec<(LessSafeKey, hmac::Key)>,
}

impl Sealer {
    /// Without a secret the key is random, and what was sealed dies with the process.
    pub fn new(config: &GatewayConfig) -> Result<Self, Unspecified> {
        let random = random_id().map_err(|_| Unspecified)?;
        let current = config.secret.as_ref().map_or(&random, |secret| &secret.0);
        let secrets = [current]
            .into_iter()
            .chain(config.previous_secrets.iter().map(|secret| &secret.0));
        let derive = |secret: &String| {
            let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"trunkline").extract(secret.as_bytes());
            let cipher = UnboundKey::from(root.expand(&[b"cipher"], &AES_256_GCM_SIV)?);
            Ok((
                LessSafeKey::new(cipher),
                root.expand(&[b"nonce"], hmac::HMAC_SHA256)?.into(),
            ))
        };
        Ok(Self {
            keys: secrets.map(derive).collect::<Result<_, Unspecified>>()?,
        })
    }

    /// `context` is not stored. It has to be the same on opening: what this is, and whose.
    pub fn seal(&self, context: &[&[u8]], plain: &[u8]) -> Option<String> {
        Self::seal_under(self.keys.first()?, context, plain)
    }

    /// For a reader that may have only one of the secrets.
    pub fn seal_under_each(&self, context: &[&[u8]], plain: &[u8]) -> Vec<String> {
        let seal = |key| Self::seal_under(key, context, plain);
        self.keys.iter().filter_map(seal).collect()
    }

    fn seal_under(
        (cipher, nonces): &(LessSafeKey, hmac::Key),
        context: &[&[u8]],
        plain: &[u8],
    ) -> Option<String> {
        let context = join(context);
        let digest = hmac::sign(nonces, &join(&[&context, plain]));
        let nonce: [u8; NONCE_LEN] = *digest.as_ref().first_chunk()?;
        let mut sealed = plain.to_vec();
        cipher
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(&context),
                &mut sealed,
            )
            .ok()?;
        Some(format!(
            "{VERSION}{}",
            BASE64_URL_SAFE_NO_PAD.encode([&nonce, &sealed[..]].concat())
        ))
    }

    pub fn open(&self, context: &[&[u8]], text: &str) -> Option<Vec<u8>> {
        let bytes = BASE64_URL_SAFE_NO_PAD
            .decode(text.strip_prefix(VERSION)?)
            .ok()?;
        let (nonce, sealed) = bytes.split_first_chunk()?;
        let context = join(context);
        self.keys.iter().find_map(|(cipher, _)| {
            let nonce = Nonce::assume_unique_for_key(*nonce);
            Some(
                cipher
                    .open_in_place(nonce, Aad::from(&context), &mut sealed.to_vec())
                    .ok()?
                    .to_vec(),
            )
        })
    }
}

/// 128 unguessable bits, as hex. They come from the system, since aws-lc's own generator takes
/// tens of milliseconds to seed.
pub(crate) fn random_id() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map(|()| hex::encode(bytes))
}

/// Joins parts so that no other parts give the same bytes.
fn join(parts: &[&[u8]]) -> Vec<u8> {
    let framed = parts
        .iter()
        .map(|part| [&(part.len() as u64).to_be_bytes(), *part].concat());
    framed.collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    fn sealer(secret: &str, previous: &[&str]) -> Sealer {
        let previous_secrets = previous.iter().map(|text| Secret((*text).into())).collect();
        Sealer::new(&GatewayConfig {
            secret: Some(Secret(secret.into())),
            previous_secrets,
            ..GatewayConfig::default()
        })
        .unwrap()
    }

    #[test]
    fn only_the_same_context_and_a_known_secret_open_it() {
        let sealed = sealer("old", &[]).seal(&[b"task", b"ann"], b"7").unwrap();
        assert_eq!(
            sealer("new", &["old"])
                .open(&[b"task", b"ann"], &sealed)
                .unwrap(),
            b"7"
        );
        assert_eq!(sealer("new", &[]).open(&[b"task", b"ann"], &sealed), None);
        assert_eq!(sealer("old", &[]).open(&[b"taska", b"nn"], &sealed), None);
        assert_eq!(
            sealer("old", &[]).open(&[b"task", b"ann"], &sealed[..sealed.len() - 1]),
            None
        );
    }
}
