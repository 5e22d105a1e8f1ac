//! A grade by a local check, which needs no action.

use serde_json::Map;

use crate::campaign::{Template, Vars, json_value};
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
    pub reads_output: bool,
}

impl CompiledCheck {
    pub fn new(check: &Check, rubric: Option<&Rubric>) -> Result<Self, StepFault> {
        let values: Vec<_> = check.values.iter().map(|value| Template::compile(value)).collect::<Result<_, _>>()?;
        let literals: Vec<_> =
            check.values.iter().map(String::as_str).filter(|value| Template::is_literal(value)).collect();
        Ok(Self {
            checker: Checker::new(check, &literals, rubric)?,
            reads_output: values.iter().flat_map(Template::names).any(|name| name.split('.').next() == Some("output")),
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
        let with_output = answer.output.as_ref().filter(|_| self.reads_output);
        let with_output = with_output.map(|output| vars.clone().with("output", json_value(output)));
        let vars = with_output.as_ref().unwrap_or(vars);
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
