//! `versus`: one arm, or `all` to compare every two arms.

use indexmap::IndexMap;
use serde_json::Value;

use super::from_yaml::FromYaml;
use super::key_path::KeyPath;
use crate::campaign::yaml::Node;
use crate::stored::{ArmName, Grader, GraderName, Judge, Spec};

#[derive(Clone)]
pub enum Versus {
    Arm(ArmName),
    All,
}

impl Versus {
    pub fn arm(&self) -> Option<ArmName> {
        if let Self::Arm(arm) = self { Some(arm.clone()) } else { None }
    }
}

impl FromYaml for Versus {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        // An arm named `all` keeps its name.
        let is_arm = place.loading.source.root.get("arms").and_then(|arms| arms.get("all")).is_some();
        if node.text() == Some("all") && !is_arm { Some(Self::All) } else { ArmName::read(node, place).map(Self::Arm) }
    }

    fn schema() -> Value {
        ArmName::schema()
    }
}

/// Turns a judge with `versus: all` into one pairwise judge for each opponent, and a grader that averages them.
pub fn expand(spec: &mut Spec, name: &GraderName) {
    let Some(Grader::Judge(judge)) = spec.graders.get(name) else { return };
    let opponents = spec.arms.keys().filter(|opponent| spec.arms.keys().any(|arm| arm < opponent));
    let against = |arm: &ArmName| Grader::Judge(Judge { versus: Some(arm.clone()), ..judge.clone() });
    let judges: IndexMap<_, _> = opponents.map(|arm| (name.against(arm), against(arm))).collect();
    spec.graders.insert(name.clone(), Grader::AllPairs { judges: judges.keys().cloned().collect() });
    spec.graders.extend(judges);
}
