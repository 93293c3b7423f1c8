//! Tokens, which keep the other users of this machine out of a server.

use sha2::{Digest, Sha256};

pub fn random_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Digests are compared, so the time that it takes says nothing of the token.
pub fn is_token(given: &str, token: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(token)
}
