//! Comparing exports with the files on disk while they are recomputed, so that neither has to be kept or hashed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// Maps each export's name to whether its file had exactly the bytes that were written.
#[derive(Clone, Default)]
pub struct FileComparisons(Arc<Mutex<HashMap<String, io::Result<bool>>>>);

impl FileComparisons {
    /// The result is recorded when the writer is dropped.
    pub fn writer(&self, name: &str, path: &Path) -> Box<dyn Write> {
        let unread = File::open(path).map(|file| Some(BufReader::with_capacity(1 << 16, file)));
        Box::new(Comparer { name: name.to_owned(), unread, results: self.clone() })
    }

    pub fn take(&self, name: &str) -> io::Result<bool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(name).unwrap_or(Ok(false))
    }
}

struct Comparer {
    name: String,
    /// The rest of the file, or `None` once it has differed.
    unread: io::Result<Option<BufReader<File>>>,
    results: FileComparisons,
}

fn continues_with(file: &mut impl BufRead, mut expected: &[u8]) -> io::Result<bool> {
    while !expected.is_empty() {
        let found = file.fill_buf()?;
        let length = found.len().min(expected.len());
        if length == 0 || found[..length] != expected[..length] {
            return Ok(false);
        }
        file.consume(length);
        expected = &expected[length..];
    }
    Ok(true)
}

impl Write for Comparer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Ok(Some(file)) = &mut self.unread {
            match continues_with(file, bytes) {
                Ok(true) => {}
                differs => self.unread = differs.map(|_| None),
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Comparer {
    fn drop(&mut self) {
        let is_same = std::mem::replace(&mut self.unread, Ok(None)).and_then(|unread| match unread {
            Some(mut file) => Ok(file.fill_buf()?.is_empty()),
            None => Ok(false),
        });
        self.results.0.lock().unwrap_or_else(PoisonError::into_inner).insert(std::mem::take(&mut self.name), is_same);
    }
}
