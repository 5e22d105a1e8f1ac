//! A campaign once it is loaded: every name resolves, every default is filled in and every text is inline.

mod arm;
mod graded;
mod grader;
mod header;
mod hypothesis;
mod model;
mod monitor;
mod pattern;
mod phase;
mod pool;
mod sandbox;
mod terms;
mod tool;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::arm::{
    Arm, CommandArm, Context, ContextRule, ContextTool, ContextToolOutput, Corpus, Documents, LastTurn, LoopWording,
    ModelArm, RetrievalLoop, Split,
};
pub use self::grader::{
    Check, CheckKind, Dimension, Grader, JsonMode, Judge, Marks, Panel, Protocol, Rubric, unbracketed,
};
pub use self::header::{Header, Headers};
pub use self::hypothesis::{Bound, Hypothesis, Inference, Measure, Missing, Reduce, Test};
pub use self::model::{Gateway, GatewayAlias, Model, Price, PriceStep, Provider, Rates, SimulatorSettings};
pub use self::monitor::{Monitor, MonitorKind};
pub use self::pattern::{ExtractPattern, PatternError, PatternMatch};
pub use self::phase::{GateSpec, ItemFilter, Phase, PhaseWork};
pub use self::pool::{Period, Pool};
pub use self::sandbox::{ByteSize, Sandbox, Tests};
pub use self::terms::{ChatApi, ImageTokens, ProviderTerms, Surcharges};
pub use self::tool::{ArmTools, McpAddress, McpServer, OnRestart, SimulatedUser, Tool, ToolKind};
use crate::digest::Digest;
use crate::exact::Exact;
use crate::money::Usd;
use crate::stored::{
    ArmName, CampaignId, ContextName, DatasetName, GraderName, HypothesisName, ModelName, PhaseId, RubricName,
    SandboxName, ToolName,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub id: CampaignId,
    pub title: Option<String>,
    /// Its `cap_usd` is always set.
    pub budget: Budget,
    /// Written as `budget.pool`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
    /// Written as `budget.try_usd`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub try_usd: Option<Usd>,
    pub git: Vec<GitPin>,
    /// Every path here is relative to the campaign file, with `/` between its parts.
    pub frozen: Vec<String>,
    pub notes: IndexMap<String, String>,
    /// The lock file of the registration that this one replaces.
    pub supersedes: Option<String>,
    pub checks: Vec<ReadinessCheck>,
    /// OpenSSH public keys. With any, a phrase counts only with a signature by one of them.
    pub ratifiers: Vec<String>,
    /// Runs at a gate, a halt and the end.
    pub notify: Option<Program>,
    /// The campaign's own exports: the template of each path, with that of its text.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub exports: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_message: Option<String>,
    pub models: IndexMap<ModelName, Model>,
    /// The gateway config files that models are taken from, by path.
    pub gateways: IndexMap<String, Gateway>,
    pub datasets: IndexMap<DatasetName, Dataset>,
    pub contexts: IndexMap<ContextName, Context>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sandboxes: IndexMap<SandboxName, Sandbox>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub tools: IndexMap<ToolName, Tool>,
    pub arms: IndexMap<ArmName, Arm>,
    pub rubrics: IndexMap<RubricName, Rubric>,
    pub graders: IndexMap<GraderName, Grader>,
    /// The `sample` of each grader that has one.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub samples: IndexMap<GraderName, usize>,
    /// The `when` of each grader that has one.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub conditions: IndexMap<GraderName, String>,
    /// How the arms that were written as a `matrix` differ. The arms themselves are in `arms`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub matrices: IndexMap<String, Matrix>,
    pub hypotheses: IndexMap<HypothesisName, Hypothesis>,
    pub phases: Vec<Phase>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub cap_usd: Option<Usd>,
    pub halt_usd: Option<Usd>,
    pub attempts: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitPin {
    /// `.` for the campaign's own repository.
    pub repo: String,
    pub head: Option<String>,
    pub clean: bool,
    /// Paths or globs in which a descendant of `head` may also differ.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadinessCheck {
    pub name: String,
    pub program: Program,
}

/// One of the user's own programs, run without a shell in the campaign's folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub command: Vec<String>,
    /// The pinned files that it depends on: its `files`, and the arguments that name one.
    pub files: Vec<String>,
    pub timeout: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dataset {
    /// A path, a glob or a URL. It is empty if the items are written in the campaign.
    pub file: String,
    /// The hash of the file at a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<Digest>,
    /// Columns joined by `/`. With none: `id`, else the row number.
    pub id: Vec<String>,
    pub group: Option<String>,
    pub cluster: Option<String>,
    pub select: Option<Select>,
    pub cut_at: Option<String>,
    /// The further columns of a text file, each with the line that opens it.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sections: IndexMap<String, String>,
    pub encoding: Option<String>,
    pub delimiter: Option<char>,
    pub sheet: Option<String>,
    /// The dotted path to the list of items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    /// The column names of a table that has no header.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// An expression that keeps rows.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examples: Option<Examples>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<OptionColumns>,
    /// The dataset whose columns each item gains, from the row with its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join: Option<DatasetName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matrix {
    /// The keys that are crossed.
    pub factors: Vec<String>,
    /// Each arm, with the name of its value of each factor.
    pub arms: IndexMap<ArmName, Vec<String>>,
}

/// Each item's examples are the first `n` rows of a dataset that have the item's value in the column `match`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Examples {
    pub dataset: DatasetName,
    pub n: usize,
    #[serde(rename = "match")]
    pub match_on: Option<String>,
}

/// Where a multiple-choice question has its options and its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OptionColumns {
    /// One column of lists, or a column for each option.
    pub from: Vec<String>,
    pub answer: Option<String>,
    pub shuffle: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Select {
    pub n: Option<usize>,
    pub seed: u64,
    pub balance: Option<String>,
}

impl Spec {
    pub fn phase(&self, id: &PhaseId) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.id == *id)
    }

    /// True of any campaign that loads, but one read from a journal is outside input.
    pub fn is_whole(&self) -> bool {
        let is_member = |name: &GraderName| self.graders.get(name).is_some_and(|grader| grader.members().is_empty());
        let grader_is_whole = |grader: &Grader| match grader {
            Grader::Panel(panel) => !panel.members.is_empty() && panel.members.iter().all(is_member),
            Grader::AllPairs { judges } => !judges.is_empty() && judges.iter().all(is_member),
            Grader::Judge(Judge { versus: Some(arm), .. }) | Grader::Human { versus: Some(arm), .. }
                if !self.arms.contains_key(arm) =>
            {
                false
            }
            Grader::Tests { tests, .. } if tests.command.is_empty() || !self.sandboxes.contains_key(&tests.sandbox) => {
                false
            }
            _ => grader.rubric().is_none_or(|rubric| self.rubrics.contains_key(rubric)),
        };
        let work_is_whole = |work: &PhaseWork| {
            self.datasets.contains_key(&work.dataset)
                && work.arms.iter().all(|arm| self.arms.contains_key(arm))
                && work.graders.iter().all(|grader| self.graders.contains_key(grader))
                && work.hypotheses.iter().all(|name| self.hypotheses.contains_key(name))
        };
        let documents = self.contexts.values().filter_map(|context| context.documents.as_ref());
        let mut models = (self.arms.values().flat_map(Arm::models_called))
            .chain(self.graders.values().flat_map(Grader::models))
            .chain(documents.filter_map(|documents| documents.embedding.as_ref()));
        models.all(|model| self.models.contains_key(model))
            && self.arms.values().flat_map(Arm::tool_names).all(|tool| self.tools.contains_key(tool))
            && self.tools.values().filter_map(Tool::sandbox).all(|sandbox| self.sandboxes.contains_key(sandbox))
            && self.rubrics.values().all(|rubric| !rubric.dimensions.is_empty())
            && self.graders.values().all(grader_is_whole)
            && self.hypotheses.values().all(|hypothesis| self.graders.contains_key(hypothesis.grader()))
            && self.phases.iter().filter_map(|phase| phase.work.as_ref()).all(work_is_whole)
    }

    /// Whether a judge's model is of the family of one that answers in an arm.
    pub fn is_same_family(&self, judge: &ModelName, arm: &ArmName) -> bool {
        self.arms[arm].models().iter().any(|own| self.models[own].is_kin_of(&self.models[judge]))
    }

    /// The rubric that a grader's grades are on. A panel has its members'; a plain check has none.
    pub fn rubric_of(&self, grader: &GraderName) -> Option<&Rubric> {
        if let Some(rubric) = grader.reviewed_rubric() {
            return self.rubrics.get(rubric);
        }
        match self.graders.get(grader)? {
            Grader::Panel(panel) => panel.members.iter().find_map(|member| self.rubric_of(member)),
            grader => self.rubrics.get(grader.rubric()?),
        }
    }

    /// The `attach` templates of an arm's answer, or of a judge's grade of it.
    pub fn attached_by(&self, arm: &ArmName, grader: Option<&GraderName>) -> &[String] {
        match (grader.map(|name| self.graders.get(name)), self.arms.get(arm)) {
            (None, Some(Arm::Model(arm))) => &arm.attach,
            (Some(Some(Grader::Judge(judge))), _) => {
                self.rubrics.get(&judge.rubric).map_or(&[], |rubric| &rubric.attach)
            }
            _ => &[],
        }
    }

    /// The labels or scale of a grader's grades.
    pub fn marks_of(&self, grader: &GraderName) -> Cow<'_, Marks> {
        match self.rubric_of(grader) {
            Some(rubric) => Cow::Borrowed(&rubric.marks),
            None if self.checks_in(grader).any(Check::gives_a_share) || self.compares_all(grader) => {
                Cow::Owned(Marks::Scale { low: Exact::integer(0), high: Exact::integer(1) })
            }
            None => Cow::Owned(Marks::pass_or_fail()),
        }
    }

    /// Whether a grader's scores are 0 or 1, overall or on one dimension.
    pub fn is_yes_or_no(&self, grader: &GraderName, one_dimension: bool) -> bool {
        let marks = self.marks_of(grader);
        let scores: BTreeSet<_> = match (self.graders.get(grader), &*marks) {
            (Some(Grader::Check { check, .. }), marks) if !check.gives_a_share() => {
                <[Exact; 2]>::from(marks.range()).into()
            }
            (_, Marks::Labels(labels)) => labels.values().cloned().collect(),
            (_, Marks::Scale { .. }) => BTreeSet::new(),
        };
        let averaged = !one_dimension && self.rubric_of(grader).is_some_and(|rubric| rubric.dimensions.len() > 1);
        !averaged && scores == BTreeSet::from([Exact::integer(0), Exact::integer(1)])
    }

    /// Whether a grader is a check whose grades keep the part of the answer that it read.
    pub fn extracts(&self, grader: &GraderName) -> bool {
        self.graders.get(grader).and_then(Grader::check).is_some_and(Check::extracts)
    }

    /// A grader's own check, or those among a panel's members.
    pub fn checks_in<'a>(&'a self, grader: &'a GraderName) -> impl Iterator<Item = &'a Check> {
        let names = match self.graders.get(grader) {
            Some(Grader::Panel(panel)) => &panel.members,
            _ => std::slice::from_ref(grader),
        };
        names.iter().filter_map(|name| self.graders.get(name)?.check())
    }

    /// The arm that a pairwise judge, or a panel of them, compares the others with.
    pub fn versus(&self, grader: &GraderName) -> Option<&ArmName> {
        if let Some(arm) = grader.reviewed_opponent() {
            return self.arms.get_key_value(arm).map(|(arm, _)| arm);
        }
        match self.graders.get(grader)? {
            Grader::Judge(Judge { versus, .. }) | Grader::Human { versus, .. } => versus.as_ref(),
            Grader::Panel(panel) => self.versus(panel.members.first()?),
            _ => None,
        }
    }

    /// Whether a grader has `versus: all`.
    pub fn compares_all(&self, grader: &GraderName) -> bool {
        matches!(self.graders.get(grader), Some(Grader::AllPairs { .. }))
    }

    /// Every program that the campaign could run, other than MCP servers.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let checks = self.checks.iter().map(|check| &check.program);
        let tools = self.contexts.values().flat_map(|context| &context.tools).filter_map(ContextTool::program);
        let arms =
            self.arms.values().filter_map(|arm| if let Arm::Command(arm) = arm { Some(&arm.program) } else { None });
        let graders = self.graders.values().filter_map(|grader| match grader {
            Grader::Command { program, .. } => Some(program),
            _ => None,
        });
        checks
            .chain(tools)
            .chain(self.tools.values().filter_map(Tool::program))
            .chain(arms)
            .chain(graders)
            .chain(&self.notify)
    }

    /// Each sandbox that a phase uses, with each program that it starts there.
    pub fn sandboxed_programs<'a>(&'a self, work: &'a PhaseWork) -> impl Iterator<Item = (&'a SandboxName, &'a str)> {
        let tests = work.graders.iter().filter_map(|grader| self.graders[grader].tests());
        let shells = work.arms.iter().flat_map(|arm| self.sandboxes_of(arm)).map(|sandbox| (sandbox, "sh"));
        shells.chain(tests.map(|tests| (&tests.sandbox, tests.command[0].as_str())))
    }

    /// The sandboxes that an arm has a shell in.
    pub fn sandboxes_of(&self, arm: &ArmName) -> impl Iterator<Item = &SandboxName> + use<'_> {
        self.arms[arm].tool_names().iter().filter_map(|tool| self.tools[tool].sandbox())
    }

    /// Whether an arm is a program, or has a tool that is more than a template.
    pub fn arm_runs_programs(&self, arm: &ArmName) -> bool {
        let is_program = |tool: &ToolName| !matches!(self.tools[tool].kind, ToolKind::Template(_));
        matches!(self.arms[arm], Arm::Command(_)) || self.arms[arm].tool_names().iter().any(is_program)
    }

    /// Whether a phase has a command arm, or a grader that runs a program.
    pub fn runs_programs(&self, work: &PhaseWork) -> bool {
        work.arms.iter().any(|arm| self.arm_runs_programs(arm))
            || work.graders.iter().any(|grader| self.graders[grader].runs_program())
    }
}
