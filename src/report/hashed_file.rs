//! Hashing a file as it is written. That takes as long as making a large one does, so it is then done on another thread.

use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use crate::digest::{Digest, Hasher};

const MOST_HASHED_IN_PLACE: usize = 16 << 20;
const WRITES_AHEAD: usize = 4;

pub struct HashedFile {
    file: Box<dyn Write>,
    hasher: Hasher,
    bytes: usize,
    /// It has the hasher from then on.
    thread: Option<HashingThread>,
}

type HashingThread = (SyncSender<Vec<u8>>, JoinHandle<io::Result<Digest>>);

impl HashedFile {
    pub fn new(file: Box<dyn Write>) -> Self {
        Self { file, hasher: Hasher::default(), bytes: 0, thread: None }
    }

    pub fn finish(mut self) -> io::Result<Digest> {
        let Some((writes, thread)) = self.thread else { return Ok(self.hasher.finish()) };
        drop(writes);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Write for HashedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.bytes = self.bytes.saturating_add(bytes.len());
        if self.bytes <= MOST_HASHED_IN_PLACE {
            return self.hasher.write(bytes);
        }
        let (writes, _) = self.thread.get_or_insert_with(|| {
            let ((writes, written), mut hasher) = (sync_channel::<Vec<u8>>(WRITES_AHEAD), self.hasher.clone());
            let hash = move || written.iter().try_for_each(|bytes| hasher.write_all(&bytes)).map(|()| hasher.finish());
            (writes, thread::spawn(hash))
        });
        writes.send(bytes.to_vec()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_that_of_all_the_bytes_on_either_side_of_the_limit() {
        let bytes: Vec<u8> = (0..251).cycle().take(MOST_HASHED_IN_PLACE + (3 << 20)).collect();
        for length in [0, 1 << 20, bytes.len()] {
            let mut file = HashedFile::new(Box::new(io::sink()));
            bytes[..length].chunks(300_000).for_each(|chunk| file.write_all(chunk).unwrap());
            assert_eq!(file.finish().unwrap(), Digest::of(&bytes[..length]));
        }
    }
}
