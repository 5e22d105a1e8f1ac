//! `headers`, and the names of variables that hold secrets.

use indexmap::IndexMap;
use reqwest::header::{HeaderName, HeaderValue};

use super::from_yaml::{Either, Field, table};
use super::scalars::Word;
use crate::stored::{Header, Headers};

/// They frame or route the request.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "accept-encoding", "connection", "content-encoding", "content-length", "content-type", "expect", "host", "te",
    "transfer-encoding", "upgrade",
];
const SECRET_NAME_ENDINGS: &[&str] = &["authorization", "-auth", "key", "token", "cookie", "secret", "password"];
const CREDENTIAL_SCHEMES: &[&str] = &["bearer ", "basic "];

table! {
    struct SecretKeys {
        /// The environment variable that holds the value.
        env: Word = "name the variable that holds the value",
    }
}

pub type HeaderKeys = IndexMap<String, Either<SecretKeys, String>>;

/// `is_taken` tells the names that the caller sets itself.
pub fn headers(field: &Field<HeaderKeys>, is_taken: impl Fn(&str) -> bool) -> Headers {
    let mut headers = Headers::new();
    for (written, value) in field.get().into_iter().flatten() {
        let (place, name) = (field.key(written), written.to_ascii_lowercase());
        if HeaderName::try_from(&name).is_err() {
            place.refuse("this is not the name of a header", "use letters, digits and hyphens");
        } else if RESERVED.contains(&name.as_str()) || is_taken(&name) {
            place.refuse(
                "holdpoint sets this header itself",
                "remove it; a key's header is free once `key_env` is `none`",
            );
        } else if headers.contains_key(&name) {
            place.refuse("this header is already set, in another case", "keep one of them");
        }
        let header = match value {
            Either::First(secret) => variable(&secret.env).map(|env| Header::Secret { env }),
            Either::Second(text) if is_credential(&name, text) => {
                place.fail("a secret that is written here would be stored with the run", "write {env: NAME}")
            }
            Either::Second(text) if !text.is_ascii() || HeaderValue::try_from(text).is_err() => {
                place.fail("a header holds one line of ASCII", "remove or percent-encode the other characters")
            }
            Either::Second(text) => Some(Header::Text(text.clone())),
        };
        headers.extend(header.map(|header| (name, header)));
    }
    headers
}

fn is_credential(name: &str, value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    SECRET_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || CREDENTIAL_SCHEMES.iter().any(|scheme| value.starts_with(scheme))
}

pub fn variable(field: &Field<Word>) -> Option<String> {
    let Word(name) = field.get()?;
    let well_formed =
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with(|c: char| c.is_ascii_digit());
    let like_a_key = name.len() >= 30 && name.contains(char::is_lowercase) && name.contains(char::is_numeric);
    if !well_formed || like_a_key {
        let remedy = "write the bare name, such as OPENAI_API_KEY, and never the key itself";
        return field.fail("this is not the name of an environment variable", remedy);
    }
    Some(name.clone())
}
