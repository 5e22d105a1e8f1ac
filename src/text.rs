//! Wording shared by the screen, the log and the exports.

use std::borrow::Cow;
use std::time::Duration;

use unicode_normalization::UnicodeNormalization;

fn is_unsafe(c: char) -> bool {
    let reorders =
        matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && !matches!(c, '\n' | '\t'))
}

/// Where the bytes that meet a test are. It is many times faster than `position`, if the test has no branches.
pub fn byte_positions(bytes: &[u8], is_wanted: impl Fn(u8) -> bool) -> impl Iterator<Item = usize> {
    const BLOCK: usize = 32;
    let first_in = move |bytes: &[u8]| {
        let (blocks, rest) = bytes.as_chunks::<BLOCK>();
        for (index, block) in blocks.iter().enumerate() {
            // A whole block is marked before it is searched, so that it vectorises.
            let mut marks = [0; BLOCK];
            marks.iter_mut().zip(block).for_each(|(mark, byte)| *mark = u8::from(is_wanted(*byte)));
            if marks != [0; BLOCK] {
                return Some(index * BLOCK + marks.iter().position(|mark| *mark != 0)?);
            }
        }
        Some(blocks.len() * BLOCK + rest.iter().position(|byte| is_wanted(*byte))?)
    };
    let mut from = 0;
    std::iter::from_fn(move || {
        from += first_in(&bytes[from..])? + 1;
        Some(from - 1)
    })
}

/// Spells out control and bidirectional characters, so that outside text cannot drive a terminal.
/// Line breaks and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    // Each such character is one of these bytes, or starts with one.
    let may_be_unsafe = |byte: u8| {
        ((byte < b' ') & (byte != b'\n') & (byte != b'\t'))
            | (byte == 0x7f)
            | (byte == 0xc2)
            | (byte == 0xd8)
            | (byte == 0xe2)
    };
    if !byte_positions(text.as_bytes(), may_be_unsafe).any(|at| text[at..].starts_with(is_unsafe)) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// A text as a reader sees it: in one normal form, without invisible characters, and with one kind of space, hyphen
/// and quotation mark. Superscripts, subscripts and fractions stay, since `10²` is not `102`.
pub fn as_seen(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let folded = text.chars().filter_map(|c| match c {
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => None,
        '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => None,
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe58}' => Some('-'),
        '\u{2018}'..='\u{201b}' | 'ʼ' | '´' | '′' | '‹' | '›' => Some('\''),
        '\u{201c}'..='\u{201f}' | '″' | '«' | '»' => Some('"'),
        '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        c if c.is_whitespace() && !c.is_ascii() => Some(' '),
        c => Some(c),
    });
    let stays = |c: char| matches!(c, '²' | '³' | '¹' | '¼'..='¾' | '\u{2070}'..='\u{208e}' | '⅐'..='⅞');
    let mut seen = String::with_capacity(text.len());
    for run in folded.collect::<String>().split_inclusive(stays) {
        let rest = run.trim_end_matches(stays);
        seen.extend(rest.nfkc().chain(run[rest.len()..].chars()));
    }
    Cow::Owned(seen)
}

/// Bytes as text, with replacement characters for what is not UTF-8. Many times faster than `from_utf8_lossy`.
pub fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// Visible text on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let (mut start, mut room) = (String::new(), limit.saturating_add(1));
    for piece in text.split_whitespace().flat_map(|word| [" ", word]).skip(1) {
        let piece = first_chars(piece, room);
        start.push_str(piece);
        room -= piece.chars().count();
        if room == 0 {
            break;
        }
    }
    let line = visible(&start);
    if line.chars().count() <= limit {
        return line.into_owned();
    }
    format!("{}…", first_chars(&line, limit.saturating_sub(1)))
}

/// The last line of a text that has several, which in a traceback names the error.
pub fn last_of_lines(text: &str) -> Option<String> {
    text.trim().rsplit_once('\n').map(|(_, last)| one_line(last, 200))
}

/// The text's first `count` characters, or all of it.
pub fn first_chars(text: &str, count: usize) -> &str {
    let end = if text.len() > count { text.char_indices().nth(count) } else { None };
    end.map_or(text, |(end, _)| &text[..end])
}

/// `850ms`, `9.1s`, `27s`, `12m 41s`, `3h 05m`, `2d 4h`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        seconds @ ..10 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ ..172_800 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// `12,345`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 call`, `1,200 calls`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `a, b, c, d, e and 7 more`.
pub fn first_few(things: &[impl std::fmt::Display]) -> String {
    let shown: Vec<_> = things.iter().take(5).map(ToString::to_string).collect();
    match things.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

/// The candidate that `wanted` is most likely a slip for.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&wanted, &name.to_lowercase());
    let scored = candidates.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.5);
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}

/// Chinese, Japanese and Thai put no spaces between words, so each of their characters stands alone.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// The text with a space on each side of every such character, so that it can be cut into words.
pub fn spaced(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unspaced(c) { spaced.extend([' ', c, ' ']) } else { spaced.push(c) }
    }
    Cow::Owned(spaced)
}

/// The form in which column names and labels are compared: without case or surrounding spaces, accents composed.
pub fn folded(name: &str) -> String {
    let lower = name.trim().to_lowercase();
    if lower.is_ascii() { lower } else { lower.nfc().collect() }
}

pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.trim().eq_ignore_ascii_case(b.trim()) } else { folded(a) == folded(b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_become_text() {
        assert_eq!(visible("a\x1b[2J\u{202e}b\r\n漢\r"), "a\\u{1b}[2J\\u{202e}b\n漢\\r");
        assert_eq!(one_line(" two\n\n lines here", 10), "two lines…");
    }

    #[test]
    fn every_unsafe_character_is_found_wherever_it_falls() {
        for (character, at) in ('\0'..'\u{2100}').zip((0..70).cycle()) {
            let text = format!("{}–{character}{}", "a".repeat(at), "b".repeat(40));
            assert_eq!(visible(&text) != text, is_unsafe(character), "{character:?}");
        }
    }

    #[test]
    fn numbers_read_easily() {
        let shown = [850, 9_140, 761_000, 11_100_000].map(|ms| duration(Duration::from_millis(ms)));
        assert_eq!(shown, ["850ms", "9.1s", "12m 41s", "3h 05m"]);
        assert_eq!((counted(1, "call"), counted(1_002_003, "call")), ("1 call".into(), "1,002,003 calls".into()));
    }

    #[test]
    fn a_slip_finds_its_name() {
        assert_eq!(nearest("questoin", ["id", "question"]), Some("question"));
        assert_eq!(nearest("zzz", ["id", "question"]), None);
    }
}
