//! Ed25519 keys and signatures, as base64.

use aws_lc_rs::signature::{ED25519, ED25519_PUBLIC_KEY_LEN, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};

/// So that a secret key is never taken for a public one.
pub(crate) const SECRET_PREFIX: &str = "skillkeep-secret-key:";

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// The text of a new key's file.
    pub fn generate() -> String {
        format!("{SECRET_PREFIX}{}\n", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::from_seed(&BASE64_STANDARD.decode(text.trim().strip_prefix(SECRET_PREFIX)?).ok()?)
    }

    pub(crate) fn from_seed(seed: &[u8]) -> Option<Self> {
        Ed25519KeyPair::from_seed_unchecked(seed).ok().map(Self)
    }

    pub fn public_key(&self) -> String {
        BASE64_STANDARD.encode(self.0.public_key())
    }

    pub(crate) fn sign(&self, message: &str) -> String {
        BASE64_STANDARD.encode(self.0.sign(message.as_bytes()))
    }
}

/// The decoder takes only one spelling of each, so keys can be compared as text.
pub fn is_public_key(text: &str) -> bool {
    BASE64_STANDARD.decode(text).is_ok_and(|key| key.len() == ED25519_PUBLIC_KEY_LEN)
}

pub(crate) fn is_signed(public_key: &str, message: &str, signature: &str) -> bool {
    let (Ok(key), Ok(signature)) = (BASE64_STANDARD.decode(public_key), BASE64_STANDARD.decode(signature)) else {
        return false;
    };
    is_public_key(public_key) && UnparsedPublicKey::new(&ED25519, key).verify(message.as_bytes(), &signature).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first test of RFC 8032, section 7.1.
    #[test]
    fn the_standards_own_example_comes_out() {
        let seed = hex::decode("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60").unwrap();
        let key = SigningKey::from_seed(&seed).unwrap();
        let as_hex = |text: &str| hex::encode(BASE64_STANDARD.decode(text).unwrap());
        assert_eq!(as_hex(&key.public_key()), "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a");
        assert!(as_hex(&key.sign("")).starts_with("e5564300c360ac729086e2cc806e828a"));
        assert!(is_signed(&key.public_key(), "", &key.sign("")) && !is_signed(&key.public_key(), "a", &key.sign("")));
    }
}
