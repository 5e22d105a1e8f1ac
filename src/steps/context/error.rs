//! Why a context cannot be built or a corpus searched.

use std::io;

use crate::campaign::TemplateError;
use crate::steps::process::ProgramFailure;

#[derive(Debug, thiserror::Error)]
pub enum ContextError {
    #[error("`{0}` is not a regular expression")]
    Pattern(String),
    #[error("the corpus is empty")]
    EmptyCorpus,
    #[error("the corpus in `{0}` is empty")]
    EmptyColumn(String),
    #[error("{0}: {1}")]
    File(String, io::Error),
    #[error("its tool {0}")]
    Tool(Box<ProgramFailure>),
    #[error("there are no documents")]
    NoDocuments,
    #[error("a text has no embedding")]
    NoEmbedding,
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error(transparent)]
    Index(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
