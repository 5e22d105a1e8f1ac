//! Whether each sandbox that a phase uses starts, and has the programs that it is asked to run.

use indexmap::{IndexMap, IndexSet};

use super::ChecklistInputs;
use crate::sandbox::{Job, Sandboxes};
use crate::stored::{CheckItem, CheckItemKind};

pub async fn check(inputs: ChecklistInputs<'_>) -> Vec<CheckItem> {
    let spec = inputs.spec();
    let mut programs: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for (sandbox, program) in inputs.phase.work.iter().flat_map(|work| spec.sandboxed_programs(work)) {
        programs.entry(sandbox).or_default().insert(program);
    }
    let mut items = Vec::new();
    for (name, programs) in programs {
        let (sandbox, about) = (&spec.sandboxes[name], CheckItemKind::Sandbox.about(name));
        let sandboxes = Sandboxes::new(&inputs.prepared.campaign.folder, inputs.run_folder);
        let probes = async {
            for program in programs {
                sandboxes.probe(&Job::new(sandbox, vec![program.to_owned()])).await?;
            }
            Ok::<_, crate::sandbox::SandboxError>(())
        };
        items.push(match (probes.await, &sandbox.image) {
            (Ok(()), Some(image)) => about.ok(format!("starts from the image {image}")),
            (Ok(()), None) => about.ok("starts under bubblewrap"),
            (Err(error), _) => about.fail(error.to_string(), error.remedy()),
        });
    }
    items
}
