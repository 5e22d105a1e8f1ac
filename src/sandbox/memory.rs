//! The memory of a sandbox's processes together. The system limits only each one alone.

use std::fs;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(100);

/// Returns once the process and its descendants hold more than the limit.
pub(super) async fn until_over(root: u32, limit: u64) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        if tokio::task::spawn_blocking(move || is_over(root, limit)).await.unwrap_or(false) {
            return;
        }
    }
}

fn is_over(root: u32, limit: u64) -> bool {
    let family = family(root);
    let total = |bytes: fn(u32) -> Option<u64>| family.iter().filter_map(|pid| bytes(*pid)).sum::<u64>();
    // Forks share pages, which the first figure counts twice. The second does not, but is slow to work out.
    total(resident) > limit && total(|pid| proportional(pid).or_else(|| resident(pid))) > limit
}

fn family(root: u32) -> Vec<u32> {
    let (mut found, mut next) = (vec![root], 0);
    while let Some(pid) = found.get(next) {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            found.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        next += 1;
    }
    found
}

fn resident(pid: u32) -> Option<u64> {
    sum_of_fields(&format!("/proc/{pid}/status"), ["RssAnon:", "RssShmem:"])
}

fn proportional(pid: u32) -> Option<u64> {
    sum_of_fields(&format!("/proc/{pid}/smaps_rollup"), ["Pss_Anon:", "Pss_Shmem:"])
}

/// In bytes. The file may hold a process's name, which need not be text.
fn sum_of_fields(path: &str, names: [&str; 2]) -> Option<u64> {
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let field =
        |name| text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok());
    names.into_iter().map(field).sum::<Option<u64>>().map(|kilobytes| kilobytes << 10)
}
