//! What a lock and a journal pin: the campaign and the hash of everything that it reads.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{ArmName, DatasetName, ItemId, Spec};
use crate::digest::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub spec: Arc<Spec>,
    /// The campaign file first.
    pub files: Vec<Pin>,
    pub datasets: IndexMap<DatasetName, Selection>,
    /// The set of all contexts, if there are any.
    pub contexts_sha256: Option<Digest>,
    /// The answers that each arm takes from an earlier run.
    pub baselines: IndexMap<ArmName, Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// The path is relative to the campaign file, with `/` between its parts.
    pub path: String,
    pub role: PinRole,
    pub sha256: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PinRole {
    Campaign,
    /// A prompt, a note or other text that the campaign takes from a file.
    Text,
    Data,
    Document,
    Attachment,
    Program,
    Gateway,
    Frozen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub items: usize,
    /// The selected ids, in order.
    pub selection_sha256: Digest,
    /// Their ids, groups, clusters and rows, in order.
    pub content_sha256: Digest,
}

/// What analysis needs of an item. Its row stays on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemInfo {
    pub id: ItemId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Arc<str>>,
}
