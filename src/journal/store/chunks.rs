//! Content-defined chunking: bytes are cut at places that depend only on the bytes just before them. So a message or an
//! image is cut into the same chunks wherever it appears, whatever the wire format around it.

pub const SHORTEST: usize = 256;
pub const LONGEST: usize = 8 << 10;
/// A cut needs this many leading zero bits in the rolling hash, so it comes about once in a kibibyte.
const ZERO_BITS: u32 = 10;

/// A random number for each byte, from SplitMix64.
static GEAR: [u64; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < table.len() {
        let mut mixed = (byte as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        table[byte] = mixed ^ (mixed >> 31);
        byte += 1;
    }
    table
};

/// The length of the first chunk, by the gear hash of FastCDC.
fn first_length(bytes: &[u8]) -> usize {
    let (end, mut at, mut hash) = (bytes.len().min(LONGEST), SHORTEST, 0u64);
    while at < end {
        hash = (hash << 1).wrapping_add(GEAR[bytes[at] as usize]);
        at += 1;
        if hash >> (u64::BITS - ZERO_BITS) == 0 {
            return at;
        }
    }
    end
}

pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..first_length(bytes)).filter(|chunk| !chunk.is_empty()))
}
