//! Lines of JSON, byte for byte as `serde_json` writes them, but several times sooner where they hold long answers.
//!
//! `serde_json` looks at a string a byte at a time, and a formatter cannot change that. It does leave byte arrays to
//! the formatter, so long strings are handed to it as those.

use std::io::{self, Write};

use serde::ser::{SerializeMap, SerializeSeq, SerializeStruct};
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use crate::text::byte_positions;

const SHORTEST_LONG_TEXT: usize = 128;

pub(super) fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = Vec::with_capacity(1024);
    value.serialize(LongTextAsBytes(&mut serde_json::Serializer::with_formatter(&mut line, BytesAsText)))?;
    line.push(b'\n');
    out.write_all(&line)
}

fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

struct BytesAsText;

impl Formatter for BytesAsText {
    fn write_byte_array<W: ?Sized + Write>(&mut self, out: &mut W, text: &[u8]) -> io::Result<()> {
        out.write_all(b"\"")?;
        let mut from = 0;
        for at in byte_positions(text, needs_escape) {
            out.write_all(&text[from..at])?;
            match text[at] {
                byte @ (b'"' | b'\\') => out.write_all(&[b'\\', byte]),
                b'\n' => out.write_all(br"\n"),
                b'\r' => out.write_all(br"\r"),
                b'\t' => out.write_all(br"\t"),
                0x08 => out.write_all(br"\b"),
                0x0c => out.write_all(br"\f"),
                byte => write!(out, "\\u{byte:04x}"),
            }?;
            from = at + 1;
        }
        out.write_all(&text[from..])?;
        out.write_all(b"\"")
    }
}

/// Wraps a serialiser, or a value that is given to one. It reaches into lists, maps, structs and options.
struct LongTextAsBytes<T>(T);

impl<T: Serialize + ?Sized> Serialize for LongTextAsBytes<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(LongTextAsBytes(serializer))
    }
}

macro_rules! pass_on {
    ($($method:ident($($name:ident: $type:ty),*) -> $output:ident;)*) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::$output, S::Error> {
            self.0.$method($($name),*)
        }
    )*};
}

type Name = &'static str;

impl<S: Serializer> Serializer for LongTextAsBytes<S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeSeq = LongTextAsBytes<S::SerializeSeq>;
    type SerializeMap = LongTextAsBytes<S::SerializeMap>;
    type SerializeStruct = LongTextAsBytes<S::SerializeStruct>;
    type SerializeTuple = S::SerializeTuple;
    type SerializeTupleStruct = S::SerializeTupleStruct;
    type SerializeTupleVariant = S::SerializeTupleVariant;
    type SerializeStructVariant = S::SerializeStructVariant;

    pass_on! {
        serialize_bool(value: bool) -> Ok;
        serialize_i8(value: i8) -> Ok;
        serialize_i16(value: i16) -> Ok;
        serialize_i32(value: i32) -> Ok;
        serialize_i64(value: i64) -> Ok;
        serialize_u8(value: u8) -> Ok;
        serialize_u16(value: u16) -> Ok;
        serialize_u32(value: u32) -> Ok;
        serialize_u64(value: u64) -> Ok;
        serialize_f32(value: f32) -> Ok;
        serialize_f64(value: f64) -> Ok;
        serialize_char(value: char) -> Ok;
        serialize_none() -> Ok;
        serialize_unit() -> Ok;
        serialize_unit_struct(name: Name) -> Ok;
        serialize_unit_variant(name: Name, index: u32, variant: Name) -> Ok;
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeTupleVariant;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeStructVariant;
    }

    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        if text.len() < SHORTEST_LONG_TEXT {
            self.0.serialize_str(text)
        } else {
            self.0.serialize_bytes(text.as_bytes())
        }
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<S::Ok, S::Error> {
        self.0.collect_seq(bytes)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.serialize_some(&LongTextAsBytes(value))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_struct(name, value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_variant(name, index, variant, value)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Self::SerializeSeq, S::Error> {
        self.0.serialize_seq(len).map(LongTextAsBytes)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        self.0.serialize_map(len).map(LongTextAsBytes)
    }

    fn serialize_struct(self, name: Name, len: usize) -> Result<Self::SerializeStruct, S::Error> {
        self.0.serialize_struct(name, len).map(LongTextAsBytes)
    }
}

impl<S: SerializeSeq> SerializeSeq for LongTextAsBytes<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        self.0.serialize_element(&LongTextAsBytes(value))
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.0.end()
    }
}

impl<S: SerializeMap> SerializeMap for LongTextAsBytes<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), S::Error> {
        self.0.serialize_key(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        self.0.serialize_value(&LongTextAsBytes(value))
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.0.end()
    }
}

impl<S: SerializeStruct> SerializeStruct for LongTextAsBytes<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Result<(), S::Error> {
        // A `RawValue` passes as a struct with one such field, whose string is JSON already.
        match name.starts_with('$') {
            true => self.0.serialize_field(name, value),
            false => self.0.serialize_field(name, &LongTextAsBytes(value)),
        }
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.0.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::{RawValue, to_raw_value};
    use serde_json::{Value, json};

    use super::*;

    #[derive(Serialize)]
    struct Line {
        text: Option<String>,
        raw: Box<RawValue>,
        #[serde(flatten)]
        rest: Value,
    }

    #[test]
    fn a_line_is_what_serde_json_writes_wherever_a_character_falls() {
        let characters = (0..0x80).map(char::from).chain(['é', '\u{2028}', '😀']);
        for (character, at) in characters.flat_map(|character| (0..=64).map(move |at| (character, at))) {
            let text = format!("{}{character}{}{character}", "a".repeat(at), "b".repeat(SHORTEST_LONG_TEXT));
            let rest = json!({&text: [text, "short\n", 1.5, null]});
            let (line, mut written) = (Line { raw: to_raw_value(&text).unwrap(), text: Some(text), rest }, Vec::new());
            json_line(&mut written, &line).unwrap();
            assert_eq!(String::from_utf8(written).unwrap(), serde_json::to_string(&line).unwrap() + "\n");
        }
    }
}
