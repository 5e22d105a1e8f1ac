//! The programs of command arms and graders. An arm's program calls a model through the meter, and is impatient.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::Value;

use super::random::Dice;
use crate::chat::{ChatRequest, Message, Role};
use crate::engine::dispatch::{Input, MeterRequestId};
use crate::engine::meter::FailedCall;
use crate::journal::StepId;
use crate::provider;
use crate::steps::ProgramJob;
use crate::stored::Spec;

const CALLS_PER_ANSWER: usize = 2;

#[derive(Default)]
pub struct Programs {
    running: BTreeMap<StepId, Program>,
    requests: u64,
}

struct Program {
    is_arm: bool,
    /// Its input and each reply so far. The same ones always lead to the same request.
    seen: Vec<String>,
    awaits: Option<MeterRequestId>,
}

impl Programs {
    pub fn start(&mut self, step: StepId, job: &ProgramJob) {
        let ProgramJob::User(job) = job else { panic!("no scenario has a sandbox") };
        let seen = vec![String::from_utf8_lossy(&job.stdin).into_owned()];
        let earlier = self.running.insert(step, Program { is_arm: job.is_arm, seen, awaits: None });
        assert!(earlier.is_none(), "a step has two programs running");
    }

    pub fn kill(&mut self, step: StepId) {
        self.running.remove(&step);
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn deliver(&mut self, request: MeterRequestId, answer: Option<Result<Bytes, FailedCall>>) {
        let Some(program) = self.running.values_mut().find(|program| program.awaits == Some(request)) else { return };
        let reply = answer.and_then(Result::ok).and_then(|body| serde_json::from_slice::<Value>(&body).ok());
        program.seen.push(reply.unwrap_or_default()["choices"][0]["message"]["content"].to_string());
        program.awaits = None;
    }

    /// What one of the programs does next, unless all of them are waiting.
    pub fn next_move(&mut self, dice: &mut Dice, spec: &Spec) -> Option<Input> {
        let gives_up = !self.running.is_empty() && dice.one_in(40);
        let (&step, program) = self.running.iter_mut().find(|(_, program)| gives_up || program.awaits.is_none())?;
        // It then makes the same request again, as a client with a short timeout does.
        if let Some(request) = program.awaits.take() {
            return Some(Input::HangUp(step, request));
        }
        if program.is_arm && dice.one_in(30) {
            return Some(Input::MeterRefusal(step, "the request is too large".to_owned()));
        }
        if program.is_arm && program.seen.len() <= CALLS_PER_ANSWER {
            self.requests += 1;
            let (id, prompt) = (MeterRequestId(self.requests), Message::new(Role::User, program.seen.join("\n")));
            let request = provider::encode(&spec.models["helper"], &ChatRequest::new(vec![prompt]));
            program.awaits = Some(id);
            return Some(Input::MeterRequest { step, id, model: "helper".into(), request });
        }
        let output = match (dice.below(20), self.running.remove(&step)?) {
            (0, _) => return Some(Input::ProgramDiscarded(step)),
            (1, _) => String::new(),
            (_, Program { is_arm: true, seen, .. }) => format!("Answer {}", seen[1..].join(" ")),
            _ => r#"{"verdict": "good"}"#.to_owned(),
        };
        Some(Input::ProgramEnded(step, Ok(output), std::time::Duration::ZERO))
    }
}
