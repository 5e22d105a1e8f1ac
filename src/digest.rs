//! SHA-256 digests.

use std::fmt;
use std::io::{self, Read};
use std::ops::Deref;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = Hasher::default();
        io::copy(&mut reader, &mut hasher)?;
        Ok(hasher.finish())
    }

    /// The digest of a value's compact JSON. Compare it only with one that this program made.
    pub fn of_json(value: &impl Serialize) -> Self {
        let mut hasher = Hasher::default();
        serde_json::to_writer(&mut hasher, value).expect("hashed values have text keys");
        hasher.finish()
    }

    /// The first `digits` hex digits.
    pub fn short(&self, digits: usize) -> String {
        self.to_string().chars().take(digits).collect()
    }
}

/// A value with the JSON that it is stored as. Its hash is of those bytes, so it survives changes to the type.
#[derive(Clone, Debug)]
pub struct Verbatim<T> {
    value: T,
    json: Box<RawValue>,
}

impl<T> Verbatim<T> {
    pub fn sha256(&self) -> Digest {
        Digest::of(self.json.get())
    }
}

impl<T: Serialize> From<T> for Verbatim<T> {
    fn from(value: T) -> Self {
        Self { json: serde_json::value::to_raw_value(&value).expect("stored values have text keys"), value }
    }
}

impl<T> Deref for Verbatim<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> PartialEq for Verbatim<T> {
    fn eq(&self, other: &Self) -> bool {
        self.json.get() == other.json.get()
    }
}

impl<T> Serialize for Verbatim<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Verbatim<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { value: serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?, json })
    }
}

/// Hashes a stream, or a sequence of fields that cannot run into each other.
#[derive(Clone, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds the field's length as eight big-endian bytes, then the field.
    pub fn field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.0.update((bytes.len() as u64).to_be_bytes());
        self.0.update(bytes);
        self
    }

    pub fn finish(&mut self) -> Digest {
        Digest(self.0.finalize_reset().into())
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).map_err(serde::ser::Error::custom)?;
        serializer.serialize_str(str::from_utf8(&digits).map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_published_vector() {
        assert_eq!(Digest::of("abc").short(16), "ba7816bf8f01cfea");
        assert_eq!(Digest::of_reader(&b"abc"[..]).unwrap(), Digest::of("abc").to_string().parse().unwrap());
    }

    #[test]
    fn a_stored_value_keeps_its_bytes_and_their_hash() {
        let stored: Verbatim<Vec<f64>> = serde_json::from_str("[1, 2.50]").unwrap();
        assert_eq!((&stored[..], stored.sha256()), (&[1.0, 2.5][..], Digest::of("[1, 2.50]")));
        assert_eq!(serde_json::to_string(&stored).unwrap(), "[1, 2.50]");
    }

    #[test]
    fn fields_do_not_run_together() {
        assert_ne!(
            Hasher::default().field("ab").field("c").finish(),
            Hasher::default().field("a").field("bc").finish()
        );
    }
}
