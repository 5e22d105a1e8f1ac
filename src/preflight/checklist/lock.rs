//! Whether the campaign is still the one that was registered.

use super::ChecklistInputs;
use crate::campaign::{changes, read_text};
use crate::stored::{CheckItem, CheckItemKind, Lock};
use crate::text;

pub fn check(inputs: ChecklistInputs) -> CheckItem {
    let (about, now) = (CheckItemKind::Lock.about("campaign"), inputs.prepared.registration());
    let run = inputs.state.filter(|state| !state.is_untouched());
    let drift = run.map(|state| changes(state.registration(), &now)).unwrap_or_default();
    if !drift.is_empty() {
        let detail = format!("differs from its run: {}", text::first_few(&drift));
        return about.fail(detail, "undo that, or register it with `holdpoint amend`");
    }
    let files = text::counted(now.files.len() as u64, "file");
    let amendments = run.map_or(0, |state| state.registrations.len() as u64 - 1);
    if amendments > 0 {
        return about.ok(format!("{files} as the run has them after {}", text::counted(amendments, "amendment")));
    }
    let lock = match Lock::beside(&inputs.prepared.campaign.path) {
        Ok(Some(lock)) => lock,
        Ok(None) => {
            return match run.and_then(|state| state.lock) {
                Some(lock) => about.ok(format!("{files} as in lock {}, which the run recorded", lock.short(12))),
                None => about.warn("never frozen", "pre-register with `holdpoint freeze` before the first gate"),
            };
        }
        Err(problems) => {
            let causes: Vec<_> =
                problems.0.iter().map(|problem| format!("{}: {}", problem.file, problem.cause)).collect();
            return about.fail(causes.join("; "), problems.0.first().map_or("", |problem| &problem.remedy));
        }
    };
    let manifest = read_text(&Lock::manifest_path_for(&inputs.prepared.campaign.path));
    match changes(&lock.registration, &now).as_slice() {
        [] if !manifest.is_ok_and(|manifest| lock.owns_manifest(&manifest)) => about.warn(
            format!("{files} as in lock {}, but its manifest was edited or lost", lock.sha256().short(12)),
            "restore the manifest that `holdpoint freeze` wrote",
        ),
        [] => about.ok(format!("{files} as in lock {}", lock.sha256().short(12))),
        drift => {
            let remedy =
                if run.is_some() { "restore the lock file" } else { "undo that, or freeze the campaign again" };
            about.fail(format!("differs from its lock: {}", text::first_few(drift)), remedy)
        }
    }
}
