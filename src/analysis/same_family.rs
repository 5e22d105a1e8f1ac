//! Finds judges that grade answers from their own family of models.

use serde::Serialize;

use crate::stored::{ArmName, GraderName, ModelName, PhaseWork, Spec};

/// A judge, or its backup, that grades answers from its own family.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SameFamily {
    pub grader: GraderName,
    pub model: ModelName,
    pub arms: Vec<ArmName>,
}

pub fn same_family(spec: &Spec, work: &PhaseWork) -> Vec<SameFamily> {
    let judges = work.graders.iter().flat_map(|grader| spec.graders[grader].models().map(move |model| (grader, model)));
    let find = |(grader, model): (&GraderName, &ModelName)| {
        let arms: Vec<ArmName> = work.arms.iter().filter(|arm| spec.is_same_family(model, arm)).cloned().collect();
        (!arms.is_empty()).then(|| SameFamily { grader: grader.clone(), model: model.clone(), arms })
    };
    judges.filter_map(find).collect()
}
