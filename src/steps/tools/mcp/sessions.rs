//! The sessions of one conversation, and the calls that it made before they were opened.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use super::rpc::McpError;
use super::session::Session;
use crate::digest::Digest;
use crate::steps::tools::source::{ToolOutcome, ToolRequest};

/// One for each server, by its hash. They end when the conversation drops this.
#[derive(Clone, Default)]
pub struct McpSessions(Arc<Mutex<HashMap<Digest, Arc<SessionSlot>>>>);

#[derive(Default)]
pub struct SessionSlot {
    pub session: OnceCell<Result<Session, McpError>>,
    earlier_calls: Mutex<Vec<EarlierCall>>,
}

/// A call that is on record, and that went to a session which has since ended.
pub struct EarlierCall {
    pub request: ToolRequest,
    pub outcome: ToolOutcome,
    pub max_bytes: usize,
}

impl McpSessions {
    pub(super) fn slot(&self, server: Digest) -> Arc<SessionSlot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(server).or_default().clone()
    }
}

impl SessionSlot {
    pub fn add_earlier_call(&self, call: EarlierCall) {
        self.earlier_calls.lock().unwrap_or_else(PoisonError::into_inner).push(call);
    }

    pub fn take_earlier_calls(&self) -> Vec<EarlierCall> {
        std::mem::take(&mut self.earlier_calls.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
