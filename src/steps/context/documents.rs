//! The documents of one context, and what a query finds in them.

use std::cmp::Reverse;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::index::Index;
use super::passage::{Passage, Splitter, quoted};
use crate::campaign::{self, Campaign, Item};
use crate::digest::{Digest, Hasher};
use crate::steps::compile::model_shape;
use crate::stored::{Corpus, Documents, ModelName};

pub struct DocumentSearch {
    shelf: Shelf,
    pub top_k: usize,
    /// The model whose ranking is fused with BM25's, and the hash of what decides its vectors.
    pub embedding: Option<(ModelName, Digest)>,
}

enum Shelf {
    Shared { index: Box<Mutex<Index>>, outline: OnceLock<Result<Outline, String>> },
    Own { column: String, splitter: Splitter },
}

/// The hash of a corpus, and its longest passages.
#[derive(Clone)]
struct Outline(Digest, String);

impl DocumentSearch {
    pub fn new(campaign: &Campaign, documents: &Documents) -> Result<Self, String> {
        let splitter = Splitter::new(&documents.split)?;
        let shelf = match &documents.corpus {
            Corpus::Column(column) => Shelf::Own { column: column.clone(), splitter },
            Corpus::Files(files) => {
                let mut index = Index::new().map_err(|error| error.to_string())?;
                for file in files {
                    let text = campaign::read_text(&campaign.folder.join(file));
                    for passage in splitter.passages(file, &text.map_err(|error| format!("{file}: {error}"))?) {
                        index.add(&passage).map_err(|error| error.to_string())?;
                    }
                }
                if index.is_empty() {
                    return Err("the corpus is empty".into());
                }
                Shelf::Shared { index: Box::new(index.into()), outline: OnceLock::new() }
            }
        };
        let embedding =
            documents.embedding.as_ref().map(|name| (name.clone(), model_shape(&campaign.spec.models[name])));
        Ok(Self { shelf, top_k: documents.top_k, embedding })
    }

    /// Whether every item has the same corpus.
    pub fn is_shared(&self) -> bool {
        matches!(self.shelf, Shelf::Shared { .. })
    }

    pub fn with_index<T>(
        &self,
        item: &Item,
        read: impl FnOnce(&mut Index) -> rusqlite::Result<T>,
    ) -> Result<T, String> {
        let result = match &self.shelf {
            Shelf::Shared { index, .. } => read(&mut index.lock().unwrap_or_else(PoisonError::into_inner)),
            Shelf::Own { column, splitter } => {
                Index::of(&splitter.passages_of(item, column)?).and_then(|mut index| read(&mut index))
            }
        };
        result.map_err(|error| error.to_string())
    }

    /// In the order of their ids in the index.
    pub fn passages(&self, item: &Item) -> Result<Vec<Passage>, String> {
        match &self.shelf {
            Shelf::Shared { .. } => self.with_index(item, |index| index.passages()),
            Shelf::Own { column, splitter } => splitter.passages_of(item, column),
        }
    }

    /// The passages for a query. Embeddings cannot be bought before the gate, so with them this is a stand-in: a
    /// hash of all that will decide the choice, for locks and keys, and the longest passages, for the plan.
    pub fn text(&self, item: &Item, query: &str) -> Result<String, String> {
        let Some((name, shape)) = &self.embedding else {
            return self.with_index(item, |index| index.search(query, self.top_k)).map(|found| quoted(&found));
        };
        let Outline(corpus, longest) = match &self.shelf {
            Shelf::Shared { outline, .. } => outline.get_or_init(|| self.outline(item)).clone()?,
            Shelf::Own { .. } => self.outline(item)?,
        };
        let choice = Digest::of_json(&(corpus, shape, query, self.top_k)).short(16);
        Ok(format!("‹{choice}: {name} will help to choose the passages; the longest stand in for them›\n{longest}"))
    }

    fn outline(&self, item: &Item) -> Result<Outline, String> {
        let (mut passages, mut hasher) = (self.passages(item)?, Hasher::default());
        for passage in &passages {
            hasher.field(&passage.source).field(&passage.text);
        }
        passages.sort_by_key(|passage| Reverse(passage.bytes()));
        passages.truncate(self.top_k);
        Ok(Outline(hasher.finish(), quoted(&passages)))
    }
}
