//! Reading keys, and keeping them out of everything.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::campaign::Problems;
use crate::provider::keys::KeySource;
use crate::stored::{Api, Spec};

pub const KEY: &str = "sk-made/up+7c1e0b52";

fn read(dotenv: &[u8], environment: Option<&str>) -> Result<Keys, Problems> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(".env"), dotenv).unwrap();
    let mut spec = Spec::default();
    spec.models.insert("m".into(), Model { key_env: Some("KEY".into()), ..model(Provider::Compatible) });
    Keys::withheld(&spec).fill(folder.path(), |_| environment.map(str::to_owned))
}

pub fn holding(key: &str) -> Keys {
    read(b"", Some(key)).unwrap()
}

#[test]
fn a_dotenv_is_read_as_people_save_it() {
    let utf16: Vec<u8> = format!("\u{feff}KEY={KEY}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        format!("KEY={KEY}").into_bytes(),
        format!("\u{feff}KEY={KEY} \r\n").into_bytes(),
        format!("# keys\nexport KEY = \"{KEY}\"  # costs $5\n").into_bytes(),
        format!("KEY=old\nNOTE=it's not valid\nKEY='{KEY}'\nKEY_2=other\n").into_bytes(),
        [b"# caf\xe9\nKEY=", KEY.as_bytes()].concat(),
        utf16,
    ];
    for file in files {
        let keys = read(&file, Some("")).unwrap();
        assert_eq!((keys.expose("KEY"), keys.source("KEY")), (Some(KEY), Some(KeySource::DotEnv)), "{file:?}");
    }
    assert_eq!(read(b"KEY=other", Some(&format!("{KEY}\n"))).unwrap().expose("KEY"), Some(KEY));
    assert_eq!(read(b"KEY=\nOTHER=x", None).unwrap().source("KEY"), None);
}

#[test]
fn a_bad_line_is_named_without_its_key() {
    for line in ["KEY=\"s3cret", "KEY=s3cret too", "KEY=“s3cret”", "KEY=s3cret${HOME}"] {
        let said = read(format!("A=1\n{line}\n").as_bytes(), None).unwrap_err().to_string();
        assert!(said.contains(".env:2: KEY") && !said.contains("s3cret"), "{said}");
    }
}

#[test]
fn keys_are_not_shown_in_debug_output() {
    assert!(!format!("{:?}", holding(KEY)).contains("7c1e"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_key_is_taken_out_of_a_stream_however_it_is_cut(sizes in prop::collection::vec(0..9usize, 40), is_chat: bool) {
        let (said, mut stream) = (format!("It is {KEY}, not \"sk-made\": {KEY}"), String::new());
        let mut rest = &said[..];
        for size in sizes.into_iter().chain([said.len()]) {
            let piece = rest.get(..size).unwrap_or(rest);
            rest = &rest[piece.len()..];
            stream += &if is_chat {
                format!("data: {}\n\n", json!({"id": "c1", "choices": [{"delta": {"content": piece}, "logprobs": null}]}))
            } else {
                let event = json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}});
                format!("event: content_block_delta\ndata: {event}\n\nevent: ping\ndata: {{\"type\": \"ping\"}}\n\n")
            };
        }
        let api = if is_chat { Api::Chat } else { Api::Messages };
        let mut read = crate::provider::wire::sse::BodyReader::new(api.reply_reader());
        crate::secrets::add("KEY", KEY);
        read.read_lines(str::from_utf8(&Exchange { body: stream.into(), ..Exchange::default() }.redacted().body).unwrap());
        prop_assert_eq!((&*read.parsed.text, read.damaged), ("It is [redacted], not \"sk-made\": [redacted]", false));
    }
}
