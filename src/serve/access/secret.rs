//! Tokens and passwords, as the hashes that are all that is kept of them.
//!
//! A token is too random to guess, so one fast hash protects it, and finds its user too. A password gets a salt and a
//! slow hash.

use std::num::NonZeroU32;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::base::limits::SECRET_BYTES;

/// What OWASP advises for PBKDF2 with SHA-256.
pub const PASSWORD_ROUNDS: u32 = 600_000;
const SHORTEST_TOKEN: usize = 16;
/// Letters and digits pass unescaped through any URL, shell, spreadsheet or text message. 32 of these are 160 bits.
const ALPHABET: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";

pub type Digest = [u8; 32];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Secret {
    Token { sha256: Base64<32> },
    Password { rounds: NonZeroU32, salt: Base64<16>, pbkdf2_sha256: Base64<32> },
}

pub fn new_token() -> Result<String, String> {
    let letters = random::<32>()?.map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]));
    Ok("saltern".chars().chain(letters).collect())
}

fn random<const N: usize>() -> Result<[u8; N], String> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map(|()| bytes).map_err(|_| "the system gives no random numbers".into())
}

pub(super) fn sha256(bytes: &[u8]) -> Digest {
    let mut hash = Digest::default();
    hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
    hash
}

impl Secret {
    pub fn token(token: &str) -> Result<Secret, String> {
        if !(SHORTEST_TOKEN..=SECRET_BYTES).contains(&token.len()) || !token.bytes().all(|it| it.is_ascii_graphic()) {
            return Err(format!("a token is {SHORTEST_TOKEN} to {SECRET_BYTES} random characters, without spaces"));
        }
        Ok(Secret::Token { sha256: Base64(sha256(token.as_bytes())) })
    }

    pub fn password(password: &str, rounds: u32) -> Result<Secret, String> {
        if !(1..=SECRET_BYTES).contains(&password.len()) {
            return Err(format!("a password has 1 to {SECRET_BYTES} bytes"));
        }
        let (rounds, salt, mut hash) = (NonZeroU32::new(rounds).unwrap_or(NonZeroU32::MIN), random()?, [0; 32]);
        pbkdf2::derive(PBKDF2_HMAC_SHA256, rounds, &salt, password.as_bytes(), &mut hash);
        Ok(Secret::Password { rounds, salt: Base64(salt), pbkdf2_sha256: Base64(hash) })
    }

    pub fn kind(&self) -> &'static str {
        if matches!(self, Secret::Token { .. }) { "token" } else { "password" }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        match self {
            Secret::Password { rounds, .. } if rounds.get() > PASSWORD_ROUNDS => {
                Err(format!("a password's hash has at most {PASSWORD_ROUNDS} rounds"))
            }
            _ => Ok(()),
        }
    }

    /// It is slow on purpose.
    pub(super) fn is_password(&self, guess: &[u8]) -> bool {
        matches!(self, Secret::Password { rounds, salt, pbkdf2_sha256: hash }
            if pbkdf2::verify(PBKDF2_HMAC_SHA256, *rounds, &salt.0, guess, &hash.0).is_ok())
    }
}

/// Bytes that are written as URL-safe Base64 without padding.
#[derive(Clone, Debug)]
pub struct Base64<const N: usize>(pub(super) [u8; N]);

impl<const N: usize> Serialize for Base64<N> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&BASE64_URL_SAFE_NO_PAD.encode(self.0))
    }
}

impl<'de, const N: usize> Deserialize<'de> for Base64<N> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Base64<N>, D::Error> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(String::deserialize(input)?).ok().and_then(|it| it.try_into().ok());
        bytes.map(Base64).ok_or_else(|| de::Error::custom(format!("expected {N} bytes in URL-safe Base64")))
    }
}
