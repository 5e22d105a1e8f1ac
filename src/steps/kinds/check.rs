//! A grade by a local check, which needs no action.

use serde_json::Map;

use crate::campaign::{Template, Vars};
use crate::chat::{Answer, ToolDeclaration};
use crate::digest::Hasher;
use crate::grade::{CheckOutcome, Checker};
use crate::steps::error::StepFault;
use crate::steps::output::StepOutput;
use crate::steps::step::Stage;
use crate::stored::{Check, CheckKind, Rubric};

pub struct CompiledCheck {
    checker: Checker,
    values: Vec<Template>,
    pub reads_tools: bool,
}

impl CompiledCheck {
    pub fn new(check: &Check, rubric: Option<&Rubric>) -> Result<Self, StepFault> {
        let values = check.values.iter().map(|value| Template::compile(value)).collect::<Result<_, _>>()?;
        let literals: Vec<_> =
            check.values.iter().map(String::as_str).filter(|value| Template::is_literal(value)).collect();
        Ok(Self {
            checker: Checker::new(check, &literals, rubric)?,
            values,
            reads_tools: matches!(check.kind, CheckKind::ToolCalls { .. }),
        })
    }

    pub fn grade(
        &self,
        answer: &Answer,
        tools: &[ToolDeclaration],
        vars: &Vars,
        key: &mut Hasher,
    ) -> Result<Stage, StepFault> {
        let references = |value: &Template| Ok(self.checker.references(value.evaluate(vars)?)?);
        let values = self.values.iter().map(references).collect::<Result<Vec<_>, StepFault>>()?;
        if !answer.is_refusal {
            values.iter().flatten().fold(key.field(&answer.text), |key, value| key.field(value));
        }
        let CheckOutcome { grade, extracted, found_nothing } = self.checker.grade(answer, tools, &values)?;
        let mut output = StepOutput::grade(grade, Map::new());
        (output.end.extracted, output.end.found_nothing) = (extracted, found_nothing);
        Ok(Stage::Done(output))
    }
}
