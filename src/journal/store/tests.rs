//! What is committed is read back exactly, and takes space in line with what is new in it.

use jiff::Timestamp;
use proptest::prelude::*;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::journal::{ChainHead, JournalError, Reader, RunFolder, Writer};
use crate::stored::{Event, PendingEvent, Seq};

struct Journal {
    folder: RunFolder,
    _temporary: TempDir,
}

impl Journal {
    fn new() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        Self { folder: RunFolder::at(temporary.path().join("run")), _temporary: temporary }
    }

    fn writer(&self) -> Writer {
        Writer::open(&self.folder, self.folder.lock().unwrap()).unwrap()
    }

    fn connect(&self) -> Connection {
        Connection::open(self.folder.journal()).unwrap()
    }

    fn stored_bytes(&self) -> usize {
        let sql =
            "SELECT (SELECT total(length(events) + length(payloads)) FROM blocks) + total(length(data)) FROM blobs";
        self.connect().query_row(sql, [], |row| row.get::<_, f64>(0)).unwrap() as usize
    }

    fn walk(&self) -> Result<Vec<(Vec<u8>, ChainHead)>, JournalError> {
        let mut seen = Vec::new();
        Reader::open(&self.folder)?.walk(|entry| -> Result<(), JournalError> {
            seen.push((entry.payload.to_vec(), entry.tip));
            Ok(())
        })?;
        Ok(seen)
    }
}

fn event(payload: impl Into<Vec<u8>>) -> PendingEvent {
    PendingEvent { at: Timestamp::UNIX_EPOCH, event: Event::Continued, payload: payload.into().into() }
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

/// Text that deflate cannot shorten much, with characters that JSON escapes.
fn text(seed: u64, length: usize) -> String {
    noise(seed, length).into_iter().map(|byte| char::from(byte % 128)).collect()
}

fn payloads() -> impl Strategy<Value = Vec<u8>> {
    let part = (0..3u64, prop_oneof![0..300usize, 3000..6000usize, 60_000..70_000usize], 0..4u8);
    let part = part.prop_map(|(seed, length, kind)| match kind {
        0 => noise(seed, length),
        1 => vec![b'a'; length * 12],
        _ => text(seed, length).into_bytes(),
    });
    prop::collection::vec(part, 0..3).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn payloads_and_heads_are_read_back_in_any_order(
        groups in prop::collection::vec((prop::collection::vec(payloads(), 1..4), any::<bool>()), 1..5),
    ) {
        let (journal, mut expected) = (Journal::new(), Vec::<(Vec<u8>, ChainHead)>::new());
        let (mut writer, mut follower) = (journal.writer(), None);
        for (group, reopens) in groups {
            writer.commit(&group.iter().cloned().map(event).collect::<Vec<_>>(), None).unwrap();
            for payload in group {
                let head = expected.last().map_or_else(ChainHead::default, |(_, head)| *head);
                expected.push((payload.clone(), head.extended(0, br#""continued""#, &payload)));
            }
            // This reader has cached a segment that has grown since.
            let follower = follower.get_or_insert_with(|| Reader::open(&journal.folder).unwrap());
            prop_assert_eq!(follower.head().unwrap(), writer.head());
            if reopens {
                writer = Writer::open(&journal.folder, writer.into_lock()).unwrap();
            }
        }
        prop_assert!(journal.walk().unwrap() == expected);
        let reader = follower.unwrap();
        for (index, (payload, head)) in expected.iter().enumerate().rev() {
            prop_assert!(reader.payload(Seq::after(index)).unwrap() == *payload && reader.has(*head).unwrap());
        }
    }
}

#[test]
fn a_conversation_takes_space_in_line_with_its_turns() {
    let stored = |turns: u64| {
        let (journal, mut messages) = (Journal::new(), Vec::new());
        let mut writer = journal.writer();
        for turn in 0..turns {
            messages.push(text(turn, 700));
            writer.commit(&[event(serde_json::to_vec(&(&messages, "the end")).unwrap())], None).unwrap();
        }
        let last = Reader::open(&journal.folder).unwrap().payload(Seq::after(turns as usize - 1)).unwrap();
        assert!(last == serde_json::to_vec(&(&messages, "the end")).unwrap());
        journal.stored_bytes()
    };
    let (short, long) = (stored(20), stored(200));
    assert!(long < 15 * short, "{short} bytes for 20 turns, {long} for 200");
}

#[test]
fn an_image_is_stored_once_whatever_precedes_it_and_by_whichever_process() {
    let (journal, image) = (Journal::new(), noise(1, 300_000));
    for process in 0..5u64 {
        let request = |call: u64| event([noise(2 + process * 4 + call, 100 + call as usize), image.clone()].concat());
        journal.writer().commit(&(0..4).map(request).collect::<Vec<_>>(), None).unwrap();
    }
    assert!(journal.stored_bytes() < image.len() * 13 / 10, "{}", journal.stored_bytes());
    assert!(journal.walk().unwrap().iter().all(|(payload, _)| payload.ends_with(&image)));
}

#[test]
fn an_answer_shares_its_chunks_with_the_reply_that_quotes_it() {
    let (journal, answer) = (Journal::new(), text(1, 200_000));
    let mut writer = journal.writer();
    writer.commit(&[event(serde_json::json!({ "content": answer }).to_string())], None).unwrap();
    let reply = journal.stored_bytes();
    writer.commit(&[event(&*answer)], None).unwrap();
    assert!(journal.stored_bytes() < reply + reply / 10);
    assert!(journal.walk().unwrap()[1].0 == answer.as_bytes());
}

#[test]
fn nothing_refers_to_what_a_failed_commit_wrote() {
    let (journal, group) = (Journal::new(), [event(noise(1, 20_000)), event(noise(2, 100))]);
    let mut writer = journal.writer();
    writer.commit(&[event("first")], None).unwrap();
    let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON blocks BEGIN SELECT RAISE(ABORT, 'full'); END";
    journal.connect().execute_batch(refusal).unwrap();
    assert!(writer.commit(&group, None).is_err());
    journal.connect().execute_batch("DROP TRIGGER refuse").unwrap();
    writer.commit(&group, None).unwrap();
    let payloads: Vec<_> = journal.walk().unwrap().into_iter().map(|(payload, _)| payload).collect();
    assert!(payloads == [b"first".to_vec(), noise(1, 20_000), noise(2, 100)]);
}

#[test]
fn damage_to_any_block_or_blob_is_found() {
    let edits = [
        "DELETE FROM blocks WHERE last = 1",
        "DELETE FROM blocks WHERE last = 2",
        "DELETE FROM blobs WHERE id = 1",
        "UPDATE blobs SET data = (SELECT data FROM blobs WHERE id = 2) WHERE id = 1",
        "UPDATE blobs SET data = x'ff' WHERE id = 2",
        "UPDATE blocks SET restart = 0",
        "UPDATE blocks SET restart = 9 WHERE last = 3",
        "UPDATE blocks SET last = 7 WHERE last = 3",
        "UPDATE blocks SET events = x'' WHERE last = 3",
        "UPDATE blocks SET payloads = x'' WHERE last = 2",
        "UPDATE blocks SET hash = zeroblob(32) WHERE last = 2",
    ];
    for edit in edits {
        let journal = Journal::new();
        let mut writer = journal.writer();
        (0..3).for_each(|seed| writer.commit(&[event(noise(seed, 5000))], None).unwrap());
        let unguard =
            ["blocks", "blobs"].map(|it| format!("DROP TRIGGER {it}_no_update; DROP TRIGGER {it}_no_delete;"));
        journal.connect().execute_batch(&(unguard.concat() + edit)).unwrap();
        assert!(matches!(journal.walk(), Err(JournalError::Damaged(_))), "{edit}");
    }
}
