use serde::{Deserialize, Serialize};

use super::{ArmTools, Program, SimulatedUser};
use crate::stored::{ArmName, ModelName, ToolName};

/// A way of answering an item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a campaign has few arms, and most are of the large kind")]
pub enum Arm {
    Model(ModelArm),
    Column(String),
    /// The answers of an earlier run, matched by item and repeat.
    Run {
        folder: String,
        arm: ArmName,
    },
    Command(CommandArm),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelArm {
    pub model: ModelName,
    /// A template, as is `prompt`.
    pub system: Option<String>,
    /// A column that holds a list of role and content, sent before `prompt`.
    pub messages: Option<String>,
    pub prompt: Option<String>,
    /// For a service, in place of messages: the JSON to post, whose texts are templates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<serde_json::Value>,
    /// Templates that give the attachments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attach: Vec<String>,
    pub agent: Option<RetrievalLoop>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<ArmTools>,
    /// The most calls for one user message. It is set if the arm has tools that are run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<u32>,
    /// A column that holds user messages, each sent after the model's reply to the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<SimulatedUser>,
    #[serde(default, skip_serializing_if = "LastTurn::is_unstated")]
    pub last_turn: LastTurn,
}

/// What becomes of an assistant turn that ends an arm's `messages`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastTurn {
    /// It is sent: the arm's `prompt` follows it, or the arm was registered before 0.3.0.
    #[default]
    Sent,
    /// It is sent for the model to continue.
    Prefill,
    /// It is the reference answer, and is not sent.
    Reference,
}

impl LastTurn {
    fn is_unstated(&self) -> bool {
        *self == Self::Sent
    }
}

/// A retrieve-or-finish loop over an item's own corpus.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetrievalLoop {
    /// The column that holds the corpus.
    pub corpus: String,
    pub split: Split,
    pub top_k: usize,
    pub steps: u32,
    pub wording: LoopWording,
}

/// The templates of the loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopWording {
    pub instructions: String,
    pub results: String,
    pub correction: String,
    pub last_turn: String,
}

/// Where a text is cut into passages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    #[default]
    Headings,
    Paragraphs,
    None,
    /// Cuts before each line that matches this regular expression.
    Pattern(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandArm {
    pub program: Program,
    pub models: Vec<ModelName>,
    /// Input tokens held for each image in a request. Without it, images are refused.
    pub image_tokens: Option<u64>,
    /// Set if the program stays running and answers one item a line: the most copies of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<u32>,
}

/// Text built for an item from rules, documents and tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    /// A template for the text that rules match and documents are searched with.
    pub query: String,
    pub rules: Vec<ContextRule>,
    pub documents: Option<Documents>,
    pub tools: Vec<ContextTool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextRule {
    pub name: String,
    pub pattern: String,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Documents {
    pub corpus: Corpus,
    pub split: Split,
    pub top_k: usize,
    pub embedding: Option<ModelName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Corpus {
    /// Pinned files, in path order.
    Files(Vec<String>),
    Column(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextTool {
    pub name: String,
    #[serde(flatten)]
    pub output: ContextToolOutput,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextToolOutput {
    Program(Program),
    /// Results that exist already.
    Column(String),
}

impl ContextTool {
    pub fn program(&self) -> Option<&Program> {
        match &self.output {
            ContextToolOutput::Program(program) => Some(program),
            ContextToolOutput::Column(_) => None,
        }
    }
}

impl ModelArm {
    pub fn is_conversation(&self) -> bool {
        self.tools.is_some() || self.turns.is_some() || self.user.is_some()
    }

    pub fn tool_names(&self) -> &[ToolName] {
        if let Some(ArmTools::Named(names)) = &self.tools { names } else { &[] }
    }
}

impl Arm {
    pub fn tool_names(&self) -> &[ToolName] {
        if let Self::Model(arm) = self { arm.tool_names() } else { &[] }
    }

    /// The models that answer, and then any that plays the user.
    pub fn models_called(&self) -> impl Iterator<Item = &ModelName> {
        let user = if let Self::Model(arm) = self { arm.user.as_ref() } else { None };
        self.models().iter().chain(user.map(|user| &user.model))
    }

    /// The models that answer.
    pub fn models(&self) -> &[ModelName] {
        match self {
            Self::Model(arm) => std::slice::from_ref(&arm.model),
            Self::Command(arm) => &arm.models,
            Self::Column(_) | Self::Run { .. } => &[],
        }
    }
}
