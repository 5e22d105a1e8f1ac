//! An answer by an agent that searches the item's corpus until it is ready to finish.

use std::cmp::Reverse;
use std::sync::{Arc, LazyLock};

use minijinja::value::Serde;
use regex::Regex;

use crate::campaign::{Item, Template, Vars};
use crate::chat::{Answer, ChatRequest, Message, Role};
use crate::provider;
use crate::steps::context::{Index, Passage, Splitter};
use crate::steps::error::StepFault;
use crate::steps::output::StepOutput;
use crate::steps::step::{Action, ActionResult, CallBound, ModelCall, Progress, RemainingCalls, Stage, Step};
use crate::stored::{CallPurpose, ModelName, RetrievalLoop, Spec};

/// A command starts a line, and may have Markdown around it.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^[ \t*#>`]*(?:action:[ \t*]*)?(?:(retrieve)|finish)(?:\*\*)?:(?:\*\*\s)?")
        .expect("the pattern is fixed")
});

#[derive(Clone, Debug, PartialEq, Eq)]
struct LoopAnswer {
    /// Empty if the model gave none, even on its last turn.
    answer: String,
    ending: LoopEnding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LoopEnding {
    Finished,
    /// It had to be told to answer.
    OutOfSteps,
}

enum LoopCommand<'a> {
    Retrieve(&'a str),
    Finish(&'a str),
}

/// The first command counts: whatever follows a search was written without its results.
fn command(reply: &str) -> Option<LoopCommand<'_>> {
    let found = COMMAND.captures(reply)?;
    let rest = reply[found.get_match().end()..].trim();
    if found.get(1).is_some() {
        rest.lines().next().map(LoopCommand::Retrieve)
    } else {
        Some(LoopCommand::Finish(rest))
    }
}

/// An arm's `agent`, compiled once for all its items.
pub struct CompiledLoop {
    agent: RetrievalLoop,
    splitter: Splitter,
    instructions: Template,
    results: Template,
    correction: Template,
    last_turn: Template,
}

impl CompiledLoop {
    pub fn new(agent: &RetrievalLoop) -> Result<Self, StepFault> {
        Ok(Self {
            agent: agent.clone(),
            splitter: Splitter::new(&agent.split)?,
            instructions: Template::compile(&agent.wording.instructions)?,
            results: Template::compile(&agent.wording.results)?,
            correction: Template::compile(&agent.wording.correction)?,
            last_turn: Template::compile(&agent.wording.last_turn)?,
        })
    }
}

struct LoopState {
    compiled: Arc<CompiledLoop>,
    prompt: ChatRequest,
    vars: Vars,
    passages: Vec<Passage>,
    /// Built at the first search, which a plan never makes.
    index: Option<Box<Index>>,
    steps_left: u32,
}

struct RetrievalStep {
    model: ModelName,
    max_tokens: u64,
    state: LoopState,
    /// How many messages its first request has.
    opening: usize,
    /// A reply that did not end the loop, until its feedback has been added to the prompt.
    unanswered: Option<String>,
}

pub fn start(
    compiled: &Arc<CompiledLoop>,
    spec: &Spec,
    model: &ModelName,
    opening: ChatRequest,
    item: &Item,
) -> Result<Stage, StepFault> {
    let state = LoopState::new(compiled, opening, item)?;
    Ok(Stage::waiting(RetrievalStep {
        model: model.clone(),
        max_tokens: spec.models[model].max_tokens,
        opening: state.prompt.messages.len(),
        state,
        unanswered: None,
    }))
}

impl Step for RetrievalStep {
    fn action(&self) -> Action<'_> {
        Action::Call(ModelCall { model: &self.model, prompt: &self.state.prompt, purpose: CallPurpose::Answer })
    }

    fn resume(&mut self, result: ActionResult<'_>) -> Progress {
        let ActionResult::Call(result) = result else { return Progress::CONTINUE };
        let output = match result.usable().map(|reply| reply.text().to_string()) {
            Ok(reply) => {
                let Some(last) = self.state.end_turn(&reply) else {
                    self.unanswered = Some(reply);
                    return Progress::CONTINUE;
                };
                let mut output = StepOutput::answer(&last.answer);
                output.end.out_of_steps = last.ending == LoopEnding::OutOfSteps;
                let mut transcript = std::mem::take(&mut self.state.prompt.messages);
                transcript.push(Message::new(Role::Assistant, reply));
                output.with_details(Answer { transcript, opening: self.opening, ..Answer::default() })
            }
            Err(unusable) => StepOutput::missing(unusable),
        };
        Progress::done(output.answered_by(&self.model, result))
    }

    fn prepare(&mut self) -> Option<StepOutput> {
        let reply = self.unanswered.take()?;
        let mut output = StepOutput::failed(self.state.add_feedback(&reply).err()?);
        output.end.model = Some(self.model.clone());
        Some(output)
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        let bound = |(earlier, bytes): (usize, u64)| CallBound {
            messages: self.state.prompt.messages.len() + 2 * earlier,
            bytes,
            usual_bytes: bytes,
            own_tokens: self.max_tokens.saturating_mul(earlier as u64),
            // The results of a search may quote its query, which is part of the reply.
            reply_copies: 1 + self.state.query_quotations(),
            ..CallBound::new(&self.model, &self.state.prompt)
        };
        Ok(RemainingCalls::Bounded(self.state.worst_case_bytes()?.into_iter().enumerate().map(bound).collect()))
    }
}

impl LoopState {
    /// `opening` is the arm's own prompt. Refuses an empty corpus.
    fn new(compiled: &Arc<CompiledLoop>, opening: ChatRequest, item: &Item) -> Result<Self, StepFault> {
        let agent = &compiled.agent;
        let mut this = Self {
            compiled: compiled.clone(),
            prompt: opening,
            vars: Vars::new(item).with("steps", agent.steps).with("top_k", agent.top_k),
            passages: compiled.splitter.passages_of(item, &agent.corpus)?,
            index: None,
            steps_left: agent.steps.max(1),
        };
        let instructions = this.render(&compiled.instructions, this.vars.clone())?;
        match this.prompt.messages.first_mut().filter(|first| first.role == Role::System) {
            Some(system) => append(system, &instructions),
            None => this.prompt.messages.insert(0, Message::new(Role::System, instructions)),
        }
        this.warn_of_last_turn()?;
        Ok(this)
    }

    /// Counts this turn's reply. `None` means that there is another turn.
    fn end_turn(&mut self, reply: &str) -> Option<LoopAnswer> {
        let end = |answer: &str, ending| Some(LoopAnswer { answer: answer.trim().into(), ending });
        self.steps_left = self.steps_left.saturating_sub(1);
        match (command(reply), self.steps_left) {
            (Some(LoopCommand::Finish(answer)), 0) => end(answer, LoopEnding::OutOfSteps),
            (Some(LoopCommand::Retrieve(_)), 0) => end("", LoopEnding::OutOfSteps),
            (None, 0) => end(reply, LoopEnding::OutOfSteps),
            (Some(LoopCommand::Finish(answer)), _) if !answer.is_empty() => end(answer, LoopEnding::Finished),
            _ => None,
        }
    }

    /// Adds a reply to the prompt, with the results of its search or a correction.
    fn add_feedback(&mut self, reply: &str) -> Result<(), StepFault> {
        let feedback = match command(reply) {
            Some(LoopCommand::Retrieve(query)) => {
                let found = self.search(query)?;
                self.render_results(query, &found.iter().collect::<Vec<_>>())?
            }
            _ => self.render(&self.compiled.correction, self.vars.clone())?,
        };
        // Some providers refuse an empty message.
        if !reply.trim().is_empty() {
            self.prompt.messages.push(Message::new(Role::Assistant, reply));
        }
        self.add_user_text(feedback);
        self.warn_of_last_turn()
    }

    /// For each turn left, the most bytes that its prompt can have, apart from the replies that are yet to be given.
    /// Refuses wording that a later turn could not render.
    fn worst_case_bytes(&self) -> Result<Vec<u64>, StepFault> {
        let (now, feedback) = (provider::prompt_bytes(&self.prompt), self.worst_feedback()?);
        Ok((0..u64::from(self.steps_left)).map(|turns| now + turns * feedback).collect())
    }

    /// The most times that one turn's feedback can quote the search that it answers.
    fn query_quotations(&self) -> u64 {
        (self.compiled.agent.wording.results.matches("query").count() * self.compiled.agent.top_k.max(1)) as u64
    }

    /// The most that one turn's feedback adds to the prompt.
    fn worst_feedback(&self) -> Result<u64, StepFault> {
        let mut longest: Vec<_> = self.passages.iter().collect();
        longest.sort_by_key(|passage| Reverse(passage.bytes()));
        longest.truncate(self.compiled.agent.top_k);
        let replies = [
            self.render_results("", &longest)?,
            self.render_results("", &[])?,
            self.render(&self.compiled.correction, self.vars.clone())?,
        ];
        let warning = self.render(&self.compiled.last_turn, self.vars.clone())?;
        Ok((replies.iter().map(String::len).max().unwrap_or_default() + SEPARATOR.len() + warning.len()) as u64)
    }

    fn search(&mut self, query: &str) -> rusqlite::Result<Vec<Passage>> {
        let index = match &mut self.index {
            Some(index) => index,
            unbuilt => unbuilt.insert(Box::new(Index::of(&self.passages)?)),
        };
        index.search(query, self.compiled.agent.top_k)
    }

    fn warn_of_last_turn(&mut self) -> Result<(), StepFault> {
        if self.steps_left == 1 {
            self.add_user_text(self.render(&self.compiled.last_turn, self.vars.clone())?);
        }
        Ok(())
    }

    fn add_user_text(&mut self, content: String) {
        match self.prompt.messages.last_mut().filter(|last| last.role == Role::User) {
            Some(last) => append(last, &content),
            None => self.prompt.messages.push(Message::new(Role::User, content)),
        }
    }

    fn render_results(&self, query: &str, passages: &[&Passage]) -> Result<String, StepFault> {
        self.render(&self.compiled.results, self.vars.clone().with("query", query).with("passages", Serde(passages)))
    }

    fn render(&self, template: &Template, vars: Vars) -> Result<String, StepFault> {
        let text = template.render(&vars.with("steps_left", self.steps_left));
        Ok(text.map_err(StepFault::Wording)?.trim().to_owned())
    }
}

const SEPARATOR: &str = "\n\n";

fn append(message: &mut Message, text: &str) {
    message.push_text(SEPARATOR);
    message.push_text(text);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_turn(agent: &mut LoopState, reply: &str) -> Result<Option<LoopAnswer>, StepFault> {
        agent.end_turn(reply).map_or_else(|| agent.add_feedback(reply).map(|()| None), |answer| Ok(Some(answer)))
    }
    use crate::stored::{LoopWording, Split};

    fn start(steps: u32, corpus: &str) -> Result<LoopState, StepFault> {
        let wording = LoopWording {
            instructions: include_str!("../../../assets/agent/instructions.md").into(),
            results: include_str!("../../../assets/agent/results.md").into(),
            correction: include_str!("../../../assets/agent/correction.md").into(),
            last_turn: include_str!("../../../assets/agent/last_turn.md").into(),
        };
        let agent = RetrievalLoop { corpus: "notes".into(), split: Split::Headings, top_k: 1, steps, wording };
        let item = Item::from_row(serde_json::json!({"notes": corpus}).to_string().as_bytes()).unwrap();
        let messages = vec![Message::new(Role::User, "Where is the key?")];
        LoopState::new(&Arc::new(CompiledLoop::new(&agent)?), ChatRequest::new(messages), &item)
    }

    fn last_said(agent: &LoopState) -> String {
        agent.prompt.messages.last().unwrap().text().into_owned()
    }

    const NOTES: &str = "# Door\nIt is blue.\n# Key\nUnder the mat.";

    #[test]
    fn it_searches_is_corrected_and_finishes() {
        let mut agent = start(5, NOTES).unwrap();
        assert!(!format!("{:?}", agent.prompt).contains("mat."));
        assert_eq!(take_turn(&mut agent, "Let me look.\n**Retrieve:** keys\nFINISH: a guess").unwrap(), None);
        assert_eq!(last_said(&agent), "[notes]\n# Key\nUnder the mat.\n\nTurns left: 4.");
        assert_eq!(take_turn(&mut agent, "I should FINISH: soon").unwrap(), None);
        assert!(last_said(&agent).starts_with("That reply was not an action"));
        let end = take_turn(&mut agent, "FINISH:\n**Under** the mat.\nRETRIEVE: is a word").unwrap().unwrap();
        assert_eq!((&*end.answer, end.ending), ("**Under** the mat.\nRETRIEVE: is a word", LoopEnding::Finished));
    }

    #[test]
    fn the_last_turn_is_forced_and_a_search_is_never_an_answer() {
        for (last, answer) in [("FINISH: The mat.", "The mat."), ("The mat.", "The mat."), ("RETRIEVE: mat", "")] {
            let mut agent = start(2, NOTES).unwrap();
            take_turn(&mut agent, "RETRIEVE: zebra").unwrap();
            assert!(last_said(&agent).starts_with("No passage") && last_said(&agent).contains("your last turn"));
            assert_eq!(
                take_turn(&mut agent, last).unwrap(),
                Some(LoopAnswer { answer: answer.into(), ending: LoopEnding::OutOfSteps })
            );
        }
    }

    #[test]
    fn no_turn_outgrows_its_worst_case() {
        let mut agent = start(4, &format!("{NOTES} {}", "It is brass. ".repeat(50))).unwrap();
        let (bounds, mut replied) = (agent.worst_case_bytes().unwrap(), 0);
        for (bound, reply) in bounds.iter().zip(["RETRIEVE: key", "", "RETRIEVE: key", "FINISH: x"]) {
            assert!(provider::prompt_bytes(&agent.prompt) <= bound + replied);
            replied += reply.len() as u64;
            take_turn(&mut agent, reply).unwrap();
        }
        assert_eq!((bounds.len(), agent.worst_case_bytes().unwrap().len()), (4, 0));
    }

    #[test]
    fn an_empty_corpus_is_refused() {
        assert_eq!(start(3, " \n").err().unwrap().to_string(), "the corpus in `notes` is empty");
    }
}
