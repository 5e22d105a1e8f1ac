//! Text files under gzip or Zstandard, unpacked as they are read.

use std::fs::File;
use std::io::{self, Read};

use super::error::FileError;

/// Text seldom shrinks to a twentieth. A file that unpacks to more than both of these is an accident or an attack.
const MAX_RATIO: u64 = 200;
const ANY_RATIO_MB: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstandard,
}

impl Compression {
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstandard),
            _ => None,
        }
    }

    pub fn unpack(self, file: File) -> io::Result<Box<dyn Read>> {
        let room = most_unpacked(file.metadata()?.len());
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Self::Zstandard => Box::new(zstd::Decoder::new(file)?),
        };
        Ok(Box::new(Unpacked { decoder, room }))
    }
}

/// The most bytes that a compressed file of this size may hold.
pub fn most_unpacked(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(MAX_RATIO).max(ANY_RATIO_MB << 20)
}

pub fn unpacks_too_far() -> FileError {
    let cause = format!("it unpacks to over {ANY_RATIO_MB} MB, and over {MAX_RATIO} times its size");
    FileError::new(cause, "if that is meant, save it without compression")
}

struct Unpacked {
    decoder: Box<dyn Read>,
    room: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer).map_err(|error| {
            let remedy = "copy or download it again, or correct its extension";
            io::Error::other(FileError::new(format!("it cannot be unpacked: {error}"), remedy))
        })?;
        self.room = self.room.checked_sub(read as u64).ok_or_else(|| io::Error::other(unpacks_too_far()))?;
        Ok(read)
    }
}
