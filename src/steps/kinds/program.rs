//! An answer or a grade that one of the user's programs prints.

use std::sync::Arc;

use serde_json::json;

use crate::campaign::Item;
use crate::chat::Answer;
use crate::digest::Hasher;
use crate::grade::{self, AskedMarks};
use crate::reasoning;
use crate::steps::error::StepFault;
use crate::steps::grader_view::GraderView;
use crate::steps::inputs::shown;
use crate::steps::output::{ReplyStatus, StepOutput};
use crate::steps::step::{
    Action, ActionResult, MeterAccess, ProgramJob, Progress, RemainingCalls, Stage, Step, UserProgramJob, WorkerPlaces,
};
use crate::stored::{ArmName, CommandArm, Grade, ModelName, Program, Rubric, Status};

struct ProgramStep {
    job: ProgramJob,
    /// For a grader: its rubric and the answer that it grades.
    grading: Option<(Rubric, Arc<Answer>)>,
}

pub fn start_arm(name: &ArmName, arm: &CommandArm, item: &Item, key: &mut Hasher) -> Stage {
    let stdin = json!(item.json()).to_string().into_bytes();
    key.field(&stdin);
    let worker = arm.workers.map(|count| WorkerPlaces { arm: name.clone(), count });
    if worker.is_some() {
        key.field("worker");
    }
    let meter = Some(MeterAccess { models: arm.models.clone(), image_tokens: arm.image_tokens });
    let job = ProgramJob::User(UserProgramJob { program: arm.program.clone(), stdin, is_arm: true, meter, worker });
    Stage::waiting(ProgramStep { job, grading: None })
}

pub fn start_grader(
    program: &Program,
    models: &[ModelName],
    rubric: &Rubric,
    item: &Item,
    answer: &Arc<Answer>,
    key: &mut Hasher,
) -> Stage {
    let mut input = json!({"item": item.json(), "answer": shown(answer, rubric)});
    if let Some(output) = &answer.output {
        input["output"] = output.clone();
    }
    // The transcript is in no key. It changes only with the answer's step, and a grade is superseded with that.
    key.field(input.to_string());
    input.as_object_mut().into_iter().for_each(|fields| fields.extend(GraderView::new(answer, rubric).json()));
    let meter = (!models.is_empty()).then(|| MeterAccess { models: models.to_vec(), image_tokens: None });
    let job = ProgramJob::User(UserProgramJob {
        program: program.clone(),
        stdin: input.to_string().into_bytes(),
        is_arm: false,
        worker: None,
        meter,
    });
    Stage::waiting(ProgramStep { job, grading: Some((rubric.clone(), answer.clone())) })
}

fn read_grade(printed: &str, rubric: &Rubric, answer: &Answer) -> StepOutput {
    let shown = shown(answer, rubric);
    let mut output = match grade::read_reply(reasoning::answer(printed), &[shown], rubric, AskedMarks::All) {
        Ok(reply) => StepOutput::grade(Grade::of(reply.marks), reply.extra),
        Err(malformed) => StepOutput::missing(ReplyStatus::bad(Status::Malformed, malformed)),
    };
    output.end.cut = shown.len() < answer.text.len();
    output
}

impl Step for ProgramStep {
    fn action(&self) -> Action<'_> {
        Action::Program(&self.job)
    }

    fn resume(&mut self, result: ActionResult<'_>) -> Progress {
        let printed = match result {
            ActionResult::Program(printed) => printed,
            // The program reads the replies to its metered calls itself.
            ActionResult::Call(result) => return Progress { reply: result.status_unread(), output: None },
            ActionResult::Tool(..) => return Progress::CONTINUE,
        };
        Progress::done(match (printed, &self.grading) {
            (Err(failure), _) => StepOutput::missing(ReplyStatus::bad(failure.status(), failure)),
            (Ok(printed), None) => StepOutput::raw_answer(&printed),
            (Ok(printed), Some((rubric, answer))) => read_grade(&printed, rubric, answer),
        })
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        Ok(if let ProgramJob::User(job) = &self.job { RemainingCalls::Program(job) } else { RemainingCalls::Nothing })
    }
}
