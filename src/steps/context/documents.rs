//! The documents of one context, and what a query finds in them.

use std::cmp::Reverse;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::error::ContextError;
use super::index::Index;
use super::passage::{Passage, Splitter, quoted};
use crate::campaign::{self, Campaign, Item};
use crate::digest::{Digest, Hasher};
use crate::steps::keys::model_shape;
use crate::stored::{Corpus, Documents, ModelName};

pub struct DocumentSearch {
    source: Source,
    pub top_k: usize,
    /// The model whose ranking is fused with BM25's, and the hash of what decides its vectors.
    pub embedding: Option<(ModelName, Digest)>,
}

enum Source {
    Shared { index: Box<Mutex<Index>>, summary: OnceLock<CorpusSummary> },
    PerItem { column: String, splitter: Splitter },
}

/// The hash of a corpus, and its longest passages.
#[derive(Clone)]
struct CorpusSummary(Digest, String);

impl DocumentSearch {
    pub fn new(campaign: &Campaign, documents: &Documents) -> Result<Self, ContextError> {
        let splitter = Splitter::new(&documents.split)?;
        let source = match &documents.corpus {
            Corpus::Column(column) => Source::PerItem { column: column.clone(), splitter },
            Corpus::Files(files) => {
                let mut index = Index::new()?;
                for file in files {
                    let text = campaign::read_text(&campaign.folder.join(file));
                    for passage in
                        splitter.passages(file, &text.map_err(|error| ContextError::File(file.clone(), error))?)
                    {
                        index.add(&passage)?;
                    }
                }
                if index.is_empty() {
                    return Err(ContextError::EmptyCorpus);
                }
                Source::Shared { index: Box::new(index.into()), summary: OnceLock::new() }
            }
        };
        let embedding =
            documents.embedding.as_ref().map(|name| (name.clone(), model_shape(&campaign.spec.models[name])));
        Ok(Self { source, top_k: documents.top_k, embedding })
    }

    /// Whether every item has the same corpus.
    pub fn is_shared(&self) -> bool {
        matches!(self.source, Source::Shared { .. })
    }

    pub fn with_index<T>(
        &self,
        item: &Item,
        read: impl FnOnce(&mut Index) -> rusqlite::Result<T>,
    ) -> Result<T, ContextError> {
        let result = match &self.source {
            Source::Shared { index, .. } => read(&mut index.lock().unwrap_or_else(PoisonError::into_inner)),
            Source::PerItem { column, splitter } => {
                Index::of(&splitter.passages_of(item, column)?).and_then(|mut index| read(&mut index))
            }
        };
        Ok(result?)
    }

    /// In the order of their ids in the index.
    pub fn passages(&self, item: &Item) -> Result<Vec<Passage>, ContextError> {
        match &self.source {
            Source::Shared { .. } => self.with_index(item, |index| index.passages()),
            Source::PerItem { column, splitter } => splitter.passages_of(item, column),
        }
    }

    /// The passages for a query. Embeddings cannot be bought before the gate, so with them this is a stand-in: a
    /// hash of all that will decide the choice, for locks and keys, and the longest passages, for the plan.
    pub fn text(&self, item: &Item, query: &str) -> Result<String, ContextError> {
        let Some((name, shape)) = &self.embedding else {
            return self.with_index(item, |index| index.search(query, self.top_k)).map(|found| quoted(&found));
        };
        let CorpusSummary(corpus, longest) = match &self.source {
            Source::Shared { summary, .. } => match summary.get() {
                Some(known) => known.clone(),
                None => self.summary(item).map(|new| summary.get_or_init(|| new).clone())?,
            },
            Source::PerItem { .. } => self.summary(item)?,
        };
        let choice = Digest::of_json(&(corpus, shape, query, self.top_k)).short(16);
        Ok(format!("‹{choice}: {name} will help to choose the passages; the longest stand in for them›\n{longest}"))
    }

    fn summary(&self, item: &Item) -> Result<CorpusSummary, ContextError> {
        let (mut passages, mut hasher) = (self.passages(item)?, Hasher::default());
        for passage in &passages {
            hasher.field(&passage.source).field(&passage.text);
        }
        passages.sort_by_key(|passage| Reverse(passage.bytes()));
        passages.truncate(self.top_k);
        Ok(CorpusSummary(hasher.finish(), quoted(&passages)))
    }
}
