//! A grade by a command that runs in a sandbox.

use serde_json::Map;

use crate::campaign::Template;
use crate::chat::Answer;
use crate::digest::Hasher;
use crate::grade::worst_and_best;
use crate::steps::error::StepFault;
use crate::steps::file_templates::FileTemplates;
use crate::steps::inputs::{Rendering, StepInputs};
use crate::steps::output::{ReplyStatus, StepOutput};
use crate::steps::step::{Action, ActionResult, ProgramJob, Progress, RemainingCalls, Stage, Step};
use crate::steps::tools::Workspace;
use crate::stored::{Grade, Rubric, Spec, Tests};
use crate::text;

pub struct CompiledTests {
    tests: Tests,
    workspace: Workspace,
    files: FileTemplates,
    value: Option<Template>,
    /// For a command that fails and for one that passes.
    grades: (Grade, Grade),
}

struct TestsStep {
    job: ProgramJob,
    value: Option<String>,
    grades: (Grade, Grade),
}

impl CompiledTests {
    pub fn new(tests: &Tests, spec: &Spec, rubric: Option<&Rubric>) -> Result<Self, StepFault> {
        let (worst, best) = worst_and_best(rubric);
        Ok(Self {
            tests: tests.clone(),
            workspace: Workspace::new(&tests.sandbox, spec)?,
            files: FileTemplates::new(&tests.files)?,
            value: tests.value.as_deref().map(Template::compile).transpose()?,
            grades: if tests.negate { (best, worst) } else { (worst, best) },
        })
    }

    pub fn start(&self, answer: &Answer, inputs: &StepInputs, key: &mut Hasher) -> Result<Stage, StepFault> {
        let vars = &inputs.item.vars;
        let said = answer.transcript.get(answer.opening..).unwrap_or_default();
        let mut job = self.workspace.job(self.tests.command.clone(), &inputs.item.item, said, 0)?;
        if let Some(version) = job.history.versions.last() {
            key.field(version.0);
        }
        match self.files.render(&vars.clone().with("answer", &*answer.text)) {
            Err(StepFault::Template(error)) if error.could_be_the_answers && inputs.rendering == Rendering::ToPlan => {}
            files => job.files.extend(files?),
        }
        let value = self.value.as_ref().map(|value| value.render(vars)).transpose()?;
        // Every output ends with the empty text, so a blank cell would otherwise pass.
        if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
            return Err(StepFault::BlankValue);
        }
        for text in job.starting_files.iter().chain(&job.files).flat_map(|(name, text)| [name, text]).chain(&value) {
            key.field(text);
        }
        Ok(Stage::waiting(TestsStep { job: ProgramJob::Sandboxed(job.into()), value, grades: self.grades.clone() }))
    }
}

impl TestsStep {
    /// Why an output does not pass.
    fn mismatch(&self, output: &str) -> Option<String> {
        let (value, output) = (self.value.as_deref()?.trim_end(), output.trim_end());
        let last_line = text::one_line(output.lines().next_back().unwrap_or_default(), 200);
        (!output.ends_with(value))
            .then(|| format!("its output does not end with `{}`, but with `{last_line}`", text::one_line(value, 60)))
    }
}

impl Step for TestsStep {
    fn action(&self) -> Action<'_> {
        Action::Program(&self.job)
    }

    fn resume(&mut self, result: ActionResult<'_>) -> Progress {
        let cause = match result {
            ActionResult::Program(Ok(output)) => self.mismatch(&output),
            ActionResult::Program(Err(failure)) => match failure.of_sandboxed_code() {
                Some(cause) => Some(cause),
                None => return Progress::done(StepOutput::missing(ReplyStatus::bad(failure.status(), failure))),
            },
            _ => return Progress::CONTINUE,
        };
        let mut output =
            StepOutput::grade(if cause.is_some() { &self.grades.0 } else { &self.grades.1 }.clone(), Map::new());
        output.end.cause = cause;
        Progress::done(output)
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        Ok(RemainingCalls::Nothing)
    }
}
