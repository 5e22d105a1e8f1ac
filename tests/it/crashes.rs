//! Kills, signals, a full disk and a journal from the future.

use serde_json::json;

use crate::rig::*;

const IN_USE: i32 = 7;

#[test]
fn a_kill_loses_no_recorded_reply_and_hides_no_spend() {
    let study =
        Study::answering(|asked| (asked.model == "writer" && asked.nth == 6).then(|| Answer::usual().after_ms(60_000)));
    study.save(&study.campaign(10));
    let run = study.start(&[]);
    until("all but one call", || study.status()["spend"]["output_tokens"] == 18 * 40);
    study.run(&[], IN_USE);
    drop(run);

    let killed = study.status();
    assert_eq!(killed["state"], "interrupted");
    assert!(study.spent() > study.provider.bill());
    study.run(&[], DONE);
    assert_eq!(
        (study.provider.requests(), &study.status()["spend"]["uncertain_usd"]),
        (21, &killed["spend"]["uncertain_usd"])
    );
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[cfg(unix)]
#[test]
fn the_first_signal_finishes_calls_in_flight_and_the_second_abandons_them() {
    use rustix::process::{Pid, Signal, kill_process};

    let study = Study::answering(|asked| match (&*asked.model, asked.nth) {
        ("writer", 2) => Some(Answer::usual().after_ms(60_000)),
        ("writer", 3) => Some(Answer::usual().after_ms(1_000)),
        _ => None,
    });
    study.save(&study.campaign(3));
    let mut run = study.start(&[]);
    until("both slow calls", || study.provider.requests() == 4);
    kill_process(Pid::from_child(&run.0), Signal::TERM).unwrap();
    until("the quicker of them", || study.status()["spend"]["output_tokens"] == 3 * 40);
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    assert_eq!((run.exit_code(), study.provider.requests()), (130, 4));
    assert_eq!(study.column("/status").iter().filter(|status| *status == "pending").count(), 1);

    study.run(&[], DONE);
    assert_eq!(study.provider.requests(), 7);
}

#[cfg(unix)]
#[test]
fn a_full_disk_stops_sending_and_loses_no_reply() {
    let study = Study::answering(|asked| Some(verdict("correct").after_ms(20 * (asked.nth % 5) as u64)));
    study.save(&study.campaign(200));
    let limited = format!("ulimit -f 2000; exec '{BINARY}' run study.yaml --plain");
    let output = study.command("sh", &["-c", &limited]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Free some disk space"));
    let (sent, held) = (study.provider.requests(), study.status()["spend"]["attempts"].clone());
    assert!((1..400).contains(&sent) && held == sent && study.spent() >= study.provider.bill(), "{sent} of {held}");

    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), study.spent()), (400, study.provider.bill()));
    assert!(!study.folder.join("runs/study/journal.reserve").exists());
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_journal_from_a_newer_version_is_refused_untouched() {
    let study = Study::new();
    study.save(&study.campaign(1));
    study.run(&[], DONE);
    let journal = study.folder.join("runs/study/journal.sqlite");
    rusqlite::Connection::open(&journal).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&journal).unwrap();
    for command in ["run", "status", "plan", "export"] {
        assert!(study.holdpoint(&[command, "study.yaml"], BAD_INPUT).said.contains("upgrade holdpoint"));
    }
    assert!(std::fs::read(&journal).unwrap() == before);
}

#[test]
#[cfg(unix)]
fn a_run_whose_folder_is_moved_stops_spending_and_goes_on_once_it_is_back() {
    let study = Study::answering(|_| Some(verdict("correct").after_ms(100)));
    study.save(&study.campaign(60));
    let mut running = study.start_silently();
    until("a few calls", || study.provider.requests() > 3);
    let (home, away) = (study.folder.join("runs/study"), study.folder.join("away"));
    std::fs::rename(&home, &away).unwrap();
    let sent = study.provider.requests();
    assert_eq!(running.exit_code(), 1);
    assert!(study.provider.requests() <= sent + 16 && !home.exists());
    std::fs::rename(&away, &home).unwrap();
    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), study.spent()), (120, study.provider.bill()));
}

#[test]
#[cfg(unix)]
fn a_hang_up_without_a_terminal_loses_no_call() {
    let study = Study::answering(|_| Some(verdict("correct").after_ms(200)));
    study.save(&study.campaign(2));
    let mut running = study.start_silently();
    until("a call", || study.provider.requests() > 0);
    assert!(study.command("sh", &["-c", &format!("kill -HUP {}", running.0.id())]).status().unwrap().success());
    assert_eq!((running.exit_code(), study.provider.requests()), (DONE, 4));
}

#[test]
#[cfg(unix)]
fn replies_that_came_while_the_process_was_suspended_are_not_taken_for_timeouts() {
    let study = Study::answering(|_| Some(verdict("correct").after_ms(400)));
    let mut campaign = study.campaign(1);
    campaign["models"]["writer"]["timeout"] = json!("2s");
    study.save(&campaign);
    let mut running = study.start(&[]);
    until("a call", || study.provider.requests() > 0);
    let suspend = format!("kill -STOP {0}; sleep 3.5; kill -CONT {0}", running.0.id());
    assert!(study.command("sh", &["-c", &suspend]).status().unwrap().success());
    assert_eq!((running.exit_code(), study.provider.requests()), (DONE, 2));
}
