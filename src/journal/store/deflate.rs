//! Raw deflate streams that are written and read a part at a time.

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

/// The next level saves a quarter of the space, but takes two to seven times as long.
const LEVEL: u32 = 1;

pub struct Deflater(Compress);

impl Default for Deflater {
    fn default() -> Self {
        Self(Compress::new(Compression::new(LEVEL), false))
    }
}

impl Deflater {
    /// Makes the parts that follow readable without the earlier ones.
    pub fn restart(&mut self) {
        self.0.reset();
    }

    /// Compresses the next part of the stream. It can be read without the parts that follow it.
    pub fn part(&mut self, mut input: &[u8]) -> Vec<u8> {
        let mut output = Vec::new();
        // The flush is complete once it leaves room in the output.
        while !input.is_empty() || (!output.is_empty() && output.len() == output.capacity()) {
            output.reserve(input.len() / 2 + 256);
            let before = self.0.total_in();
            self.0.compress_vec(input, &mut output, FlushCompress::Sync).expect("any bytes can be compressed");
            input = &input[(self.0.total_in() - before) as usize..];
        }
        output
    }
}

pub struct Inflater(Decompress);

impl Default for Inflater {
    fn default() -> Self {
        Self(Decompress::new(false))
    }
}

impl Inflater {
    pub fn restart(&mut self) {
        self.0.reset(false);
    }

    /// Appends the next part of the stream to `output`. `None` if it is invalid, or makes `output` longer than `limit`.
    pub fn part(&mut self, mut input: &[u8], output: &mut Vec<u8>, limit: usize) -> Option<()> {
        while !input.is_empty() || (!output.is_empty() && output.len() == output.capacity()) {
            if output.len() == output.capacity() {
                output.reserve(input.len().min(1 << 20) * 4 + 4096);
            }
            let before = (self.0.total_in(), output.len());
            let status = self.0.decompress_vec(input, output, FlushDecompress::Sync).ok()?;
            let is_stuck = !input.is_empty() && before == (self.0.total_in(), output.len());
            if status == Status::StreamEnd || is_stuck || output.len() > limit {
                return None;
            }
            input = &input[(self.0.total_in() - before.0) as usize..];
        }
        Some(())
    }
}
