//! BM25 over an SQLite FTS5 index.
//!
//! FTS5 cuts, stems and stores the words, and the scores are added up here. Its own `bm25()` visits every match of
//! every word again for each query, and gives no weight to a word found in half of a small corpus.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, Result};

use super::passage::Passage;
use crate::text;

const K1: f64 = 1.2;
const B: f64 = 0.75;
/// 32 MB.
const MAX_CACHED_POSTINGS: usize = 4 << 20;

/// Making a database takes far longer than indexing one item's corpus, so a few emptied ones are kept.
const MAX_SPARES: usize = 64;
static SPARES: Mutex<Vec<Connection>> = Mutex::new(Vec::new());

/// `query` only cuts queries into words. Nothing is ever committed, so a rollback empties it all.
const SCHEMA: &str = "
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE passage(id INTEGER PRIMARY KEY, source TEXT NOT NULL, text TEXT NOT NULL);
    CREATE VIRTUAL TABLE corpus USING fts5(text, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2');
    CREATE VIRTUAL TABLE corpus_word USING fts5vocab(corpus, instance);
    INSERT INTO corpus(corpus, rank) VALUES ('hashsize', 16777216);
    CREATE VIRTUAL TABLE query USING fts5(text, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2');
    CREATE VIRTUAL TABLE query_word USING fts5vocab(query, row);";

/// A temporary database in an open transaction.
struct Scratch(Option<Connection>);

impl Scratch {
    fn new() -> Result<Self> {
        let spare = SPARES.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let db = spare.map_or_else(|| Connection::open("").and_then(|db| db.execute_batch(SCHEMA).map(|()| db)), Ok)?;
        db.prepare_cached("BEGIN")?.execute([])?;
        Ok(Self(Some(db)))
    }
}

impl Deref for Scratch {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let is_emptied = self.prepare_cached("ROLLBACK").and_then(|mut undo| undo.execute([])).is_ok();
        let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
        if is_emptied && spares.len() < MAX_SPARES {
            spares.extend(self.0.take());
        }
    }
}

/// Passages in a temporary database, which spills to disk.
pub struct Index {
    db: Scratch,
    /// The words in each passage.
    lengths: Vec<u32>,
    total_length: u64,
    /// For each word looked up so far, the passages that hold it and how often.
    postings: HashMap<String, Vec<(u32, u32)>>,
    cached: usize,
}

impl Index {
    pub fn new() -> Result<Self> {
        Ok(Self { db: Scratch::new()?, lengths: Vec::new(), total_length: 0, postings: HashMap::new(), cached: 0 })
    }

    pub fn of(passages: &[Passage]) -> Result<Self> {
        let mut index = Self::new()?;
        passages.iter().try_for_each(|passage| index.add(passage))?;
        Ok(index)
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// Every passage is added before the first search.
    pub fn add(&mut self, passage: &Passage) -> Result<()> {
        let (id, words) = (self.lengths.len() as i64, text::spaced(&passage.text));
        self.db.prepare_cached("INSERT INTO passage VALUES (?, ?, ?)")?.execute((
            id,
            &passage.source,
            &passage.text,
        ))?;
        self.db.prepare_cached("INSERT INTO corpus(rowid, text) VALUES (?, ?)")?.execute((id, &*words))?;
        let length = words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count() as u32;
        self.lengths.push(length);
        self.total_length += u64::from(length);
        Ok(())
    }

    /// The best passages that share a word with the query. Of equals, the one added first comes first.
    pub fn search(&mut self, query: &str, top_k: usize) -> Result<Vec<Passage>> {
        self.ranking(query, top_k)?.into_iter().map(|id| self.passage(id)).collect()
    }

    pub fn passages(&self) -> Result<Vec<Passage>> {
        (0..).take(self.lengths.len()).map(|id| self.passage(id)).collect()
    }

    pub fn passage(&self, id: u32) -> Result<Passage> {
        let mut select = self.db.prepare_cached("SELECT source, text FROM passage WHERE id = ?")?;
        select.query_row([id], |row| Ok(Passage { source: row.get(0)?, text: row.get(1)? }))
    }

    pub fn ranking(&mut self, query: &str, top_k: usize) -> Result<Vec<u32>> {
        let passages = self.lengths.len() as f64;
        let mean_length = self.total_length.max(1) as f64 / passages;
        let mut scores = vec![0.0; self.lengths.len()];
        for word in self.words(query)? {
            self.look_up(&word)?;
            let postings = &self.postings[&word];
            let rarity = ((passages + 1.0) / (postings.len() as f64 + 0.5)).ln();
            for &(id, count) in postings {
                let (count, length) = (f64::from(count), f64::from(self.lengths[id as usize]));
                scores[id as usize] += rarity * count / (count + K1 * (1.0 - B + B * length / mean_length));
            }
        }
        Ok(best(scores.into_iter().zip(0..).filter(|(score, _)| *score > 0.0).collect(), top_k))
    }

    /// The query's distinct stems. It is never read as FTS5 syntax.
    fn words(&self, query: &str) -> Result<Vec<String>> {
        self.db.prepare_cached("INSERT INTO query(query) VALUES ('delete-all')")?.execute([])?;
        self.db.prepare_cached("INSERT INTO query(rowid, text) VALUES (1, ?)")?.execute([&*text::spaced(query)])?;
        let mut select = self.db.prepare_cached("SELECT term FROM query_word")?;
        // The stemmer and the limit on a word's length count bytes, so a stem may end inside a character.
        let words = select.query_map([], |row| Ok(row.get::<_, String>(0).ok()))?;
        words.filter_map(Result::transpose).collect()
    }

    fn look_up(&mut self, word: &str) -> Result<()> {
        if self.postings.contains_key(word) {
            return Ok(());
        }
        if self.cached > MAX_CACHED_POSTINGS {
            (self.postings, self.cached) = Default::default();
        }
        let mut postings = Vec::<(u32, u32)>::new();
        let mut select = self.db.prepare_cached("SELECT doc FROM corpus_word WHERE term = ?")?;
        for id in select.query_map([word], |row| row.get(0))? {
            match (id?, postings.last_mut()) {
                (id, Some((last, count))) if id == *last => *count += 1,
                (id, _) => postings.push((id, 1)),
            }
        }
        // A word that is nowhere still takes room for its key.
        self.cached += postings.len() + 8;
        self.postings.insert(word.to_owned(), postings);
        Ok(())
    }
}

/// The ids with the highest scores, and of equals the lowest id.
pub fn best(mut scored: Vec<(f64, u32)>, top_k: usize) -> Vec<u32> {
    let order = |a: &(f64, u32), b: &(f64, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if top_k < scored.len() {
        scored.select_nth_unstable_by(top_k, order);
        scored.truncate(top_k);
    }
    scored.sort_unstable_by(order);
    scored.into_iter().map(|(_, id)| id).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn index(texts: &[impl AsRef<str>]) -> Index {
        let passage = |text: &str| Passage { source: String::new(), text: text.into() };
        Index::of(&texts.iter().map(|text| passage(text.as_ref())).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn rare_words_and_short_passages_rank_first_and_ties_keep_their_order() {
        let mut index = index(&["the pump and the long old valve", "the valve", "the café", "the valve", "東京の天気"]);
        assert_eq!(index.ranking("Valves?", 9).unwrap(), [1, 3, 0]);
        assert_eq!(index.ranking("the CAFE valve", 2).unwrap(), [2, 1]);
        assert_eq!(index.ranking("天気", 9).unwrap(), [4]);
        assert!(index.ranking("\"NEAR( * -", 9).unwrap().is_empty());
    }

    #[test]
    fn an_index_holds_nothing_of_those_before_it() {
        for round in 0..2 * MAX_SPARES {
            let mut index = index(&[format!("word{round}"), "shared".to_owned()]);
            let every_word: String = (0..=round).map(|earlier| format!("word{earlier} ")).collect();
            assert_eq!(index.search(&every_word, 9).unwrap()[0].text, format!("word{round}"));
            assert_eq!((index.postings.values().flatten().count(), index.ranking("shared", 9).unwrap()), (1, vec![1]));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        /// With one word the two ways to weigh rarity cannot differ.
        #[test]
        fn one_word_ranks_as_in_sqlite(texts in prop::collection::vec("(ox |elk |yak, ){1,12}", 1..30)) {
            let sqlite = Connection::open_in_memory().unwrap();
            sqlite.execute_batch("CREATE VIRTUAL TABLE t USING fts5(text)").unwrap();
            for text in &texts {
                sqlite.execute("INSERT INTO t VALUES (?)", [text]).unwrap();
            }
            let mut select = sqlite.prepare("SELECT rowid - 1 FROM t('elk') ORDER BY bm25(t), rowid").unwrap();
            let expected: Vec<u32> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
            prop_assert_eq!(index(&texts).ranking("elk", 99).unwrap(), expected);
        }

        #[test]
        fn any_text_is_a_query(text in ".*") {
            prop_assert_eq!(index(&[format!("{text} anchor")]).ranking(&format!("anchor {text}"), 1).unwrap(), [0]);
        }
    }
}
