//! A campaign with everything that its steps need.

use std::io;

use indexmap::IndexMap;

use super::{Baseline, CompiledCampaign, Contexts, ItemContext, Script, StepError};
use crate::campaign::{Campaign, Problem, Problems, Vars};

use crate::stored::{Arm, ArmName, DatasetName, ItemId, PhaseWork, Registration, Spec};
use crate::text;

pub struct PreparedCampaign {
    pub campaign: Campaign,
    pub contexts: Contexts,
    pub compiled: CompiledCampaign,
    baselines: IndexMap<ArmName, Baseline>,
}

impl PreparedCampaign {
    pub fn new(
        campaign: Campaign,
        contexts: Contexts,
        baselines: IndexMap<ArmName, Baseline>,
    ) -> Result<Self, Problems> {
        let compiled = CompiledCampaign::new(&campaign.spec, &campaign.pins)
            .map_err(|fault| locate(&campaign, fault, "correct it"))?;
        let study = Self { campaign, contexts, compiled, baselines };
        study
            .spec()
            .phases
            .iter()
            .filter_map(|phase| phase.work.as_ref())
            .try_for_each(|work| study.refuse_twins(work))?;
        Ok(study)
    }

    pub fn spec(&self) -> &Spec {
        &self.campaign.spec
    }

    pub fn registration(&self) -> Registration {
        Registration {
            spec: self.campaign.spec.clone(),
            files: self.campaign.pins.clone(),
            datasets: self.campaign.datasets.iter().map(|(name, items)| (name.clone(), items.selection())).collect(),
            contexts_sha256: self.contexts.digest(),
            baselines: self.baselines.iter().map(|(arm, baseline)| (arm.clone(), baseline.sha256)).collect(),
        }
    }

    /// The item at a position in its dataset's selection.
    pub fn subject(&self, dataset: &DatasetName, position: usize) -> io::Result<ItemContext> {
        let item = self.campaign.datasets[dataset].item(position)?;
        let vars = match self.contexts.value(dataset, position)? {
            Some(context) => Vars::new(&item).with("context", context),
            None => Vars::new(&item),
        };
        Ok(ItemContext { item, vars, stand_in: None })
    }

    pub fn answer(
        &self,
        arm: &ArmName,
        subject: &ItemContext,
        item: &ItemId,
        repeat: u32,
    ) -> Result<Script, StepError> {
        let earlier = self.baselines.get(arm).map(|baseline| baseline.answer(item, repeat, &subject.item)).transpose();
        self.compiled.answer(arm, subject, earlier.map_err(|error| StepError::new("arms", arm, error))?.flatten())
    }

    /// A fault that showed on one item.
    pub fn problem(&self, mut fault: StepError, dataset: &DatasetName, position: usize) -> Problem {
        let items = &self.campaign.datasets[dataset];
        let (file, line) = items.place(position);
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        fault.cause = format!("for item `{}` ({file}{line}), {}", items.infos()[position].id, fault.cause);
        // What fails on the very first item more likely fails on all of them.
        let columns = text::first_few(&items.columns().iter().map(|name| text::one_line(name, 40)).collect::<Vec<_>>());
        let remedy = match position {
            0 => format!("correct the campaign or that item, whose columns are {columns}"),
            _ => "correct that item, or allow for it in the campaign".to_owned(),
        };
        locate(&self.campaign, fault, &remedy)
    }

    /// Two arms that ask the same of the same model are one arm, and any difference between them is noise.
    fn refuse_twins(&self, work: &PhaseWork) -> Result<(), Problem> {
        let taken = self.campaign.datasets[&work.dataset].positions(&work.narrow);
        let arms: Vec<_> = work.arms.iter().filter(|arm| matches!(self.spec().arms[*arm], Arm::Model(_))).collect();
        for (first, second) in (0..arms.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later))) {
            let same = |position| {
                let subject = self.subject(&work.dataset, position).ok()?;
                let key = |arm| self.compiled.answer(arm, &subject, None).ok().map(|script| script.key);
                Some(key(arms[first])? == key(arms[second])?)
            };
            if taken.iter().all(|position| same(*position) == Some(true)) {
                let cause = format!("it would send the same requests as arm `{}` for every item", arms[first]);
                let remedy = "make them differ, or use `repeats` to sample one arm twice";
                return Err(locate(&self.campaign, StepError::new("arms", arms[second], cause), remedy));
            }
        }
        Ok(())
    }
}

fn locate(campaign: &Campaign, fault: StepError, remedy: &str) -> Problem {
    let keys: Vec<_> = fault.keys.iter().map(String::as_str).collect();
    campaign.problem(&keys, fault.cause, remedy.to_owned())
}
