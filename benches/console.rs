//! The console's speed on a simulated run of 200,000 calls, seen from a pseudo-terminal of 160x45.
//!
//! `cargo bench --bench console`. It reads processor time from `/proc`, so it needs Linux.
#![allow(clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../tests/it/rig/mod.rs"]
mod rig;

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use holdpoint::journal::{Reader, RunFolder};
use serde_json::json;

use self::rig::{Study, Terminal};

const CALLS: u32 = 200_000;
const GRADES: usize = 50;
const SIZE: (u16, u16) = (160, 45);
const RUN: [&str; 3] = ["run", "study.yaml", "--simulate"];
/// Each key, and something that only its tab shows.
const TABS: [(&str, &str); 2] = [("3", "newest first"), ("2", "Monitors")];

/// It ends at the gate of a sign-off.
fn study() -> Study {
    let study = Study::new();
    let mut campaign = study.campaign(CALLS as usize / 2);
    campaign["budget"]["cap_usd"] = json!(1000);
    for model in ["writer", "judge"] {
        campaign["models"][model]["concurrency"] = json!(128);
        campaign["models"][model]["simulate"] = json!({"latency": "1ms", "faults": 0});
    }
    campaign["monitors"] = json!({"parse_rate": {"halt": "< 50%"}, "latency_p95": {"warn": "> 30s"}});
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.1"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    campaign["phases"].as_array_mut().unwrap().push(json!({"id": "publish", "gate": {"name": "PUBLISH"}}));
    study.save(&campaign);
    study
}

fn folder(study: &Study) -> RunFolder {
    RunFolder::at(study.folder.join("runs/study.simulated"))
}

fn is_at_gate(study: &Study) -> bool {
    Reader::open(&folder(study)).and_then(|reader| reader.summary()).is_ok_and(|summary| summary.gate.is_some())
}

fn wait_for_gate(study: &Study) {
    while !is_at_gate(study) {
        sleep(Duration::from_millis(500));
    }
}

fn calls_a_second(study: &Study) -> f64 {
    let state = Reader::open(&folder(study)).unwrap().fold().unwrap();
    state.calls.all().len() as f64 / state.phases[0].running_time(state.updated_at).as_secs_f64()
}

fn time_until(terminal: &Terminal, text: &str, since: Instant) -> Duration {
    let mut seen = 0;
    while std::mem::replace(&mut seen, terminal.bytes_written()) == seen || !terminal.screen().contains(text) {
        assert!(since.elapsed() < Duration::from_secs(120), "never showed `{text}`:\n{}", terminal.screen());
        sleep(Duration::from_micros(250));
    }
    since.elapsed()
}

fn switch_tabs(terminal: &mut Terminal) -> [Duration; 2] {
    TABS.map(|(key, text)| {
        let pressed = Instant::now();
        terminal.send(key);
        let took = time_until(terminal, text, pressed);
        sleep(Duration::from_millis(20));
        took
    })
}

fn thread_time(pid: u32, thread: &str) -> Duration {
    let times = fs::read_to_string(format!("/proc/{pid}/task/{thread}/schedstat")).unwrap_or_default();
    Duration::from_nanos(times.split(' ').next().unwrap().parse().unwrap_or(0))
}

/// Of the threads that are alive.
fn process_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.map(|thread| thread_time(pid, &thread.file_name().to_string_lossy())).sum()
}

fn share_of_a_core(pid: u32) -> f64 {
    sleep(Duration::from_secs(3));
    let (before, started) = (process_time(pid), Instant::now());
    sleep(Duration::from_secs(10));
    100.0 * process_time(pid).saturating_sub(before).as_secs_f64() / started.elapsed().as_secs_f64()
}

/// Runs a study in the console, with `operate` at its keyboard until the gate.
fn in_console(operate: impl FnOnce(&Study, &mut Terminal)) -> (Study, Terminal) {
    let study = study();
    let mut terminal = Terminal::open(&study, &RUN, SIZE);
    time_until(&terminal, "Monitors", Instant::now());
    operate(&study, &mut terminal);
    wait_for_gate(&study);
    terminal.stall(false);
    (study, terminal)
}

fn throughput() {
    let plain = study();
    plain.run(&["--simulate"], rig::WAITING);
    let plain = calls_a_second(&plain);
    println!("plain mode                 {plain:.0} calls/s");
    for (name, stalled) in [("in the console", false), ("with a stalled terminal", true)] {
        let (study, terminal) = in_console(|_, terminal| terminal.stall(stalled));
        let drawing = thread_time(terminal.pid(), &terminal.pid().to_string());
        let rate = calls_a_second(&study);
        println!("{name:26} {rate:.0} calls/s, {:+.1}%; its thread took {drawing:.2?}", 100.0 * (rate / plain - 1.0));
    }
}

fn responsiveness() {
    let mut keys = Vec::new();
    let (study, terminal) = in_console(|study, terminal| {
        let reader = Reader::open(&folder(study)).unwrap();
        while reader.summary().unwrap().spend.attempts < u64::from(CALLS) * 9 / 10 {
            keys.extend(switch_tabs(terminal));
        }
    });
    keys.sort();
    let [p50, p95, most] = [50, 95, 100].map(|percent| keys[(keys.len() - 1) * percent / 100]);
    println!("key to screen at full load {p50:.1?} at p50, {p95:.1?} at p95, {most:.1?} at most, of {}", keys.len());
    time_until(&terminal, "PUBLISH", Instant::now());
    println!("waiting at a gate          {:.2}% of a core", share_of_a_core(terminal.pid()));

    let started = Instant::now();
    let mut watch = Terminal::open(&study, &["watch", "study.yaml", "--simulate"], SIZE);
    println!("watch: first frame         {:.1?}", time_until(&watch, "WAITING", started));
    println!("watch: every call read     {:.2?}", time_until(&watch, "PUBLISH", started));
    switch_tabs(&mut watch);
    sleep(Duration::from_secs(2));
    let (pid, frames) = (watch.pid(), 200);
    let before = thread_time(pid, &pid.to_string());
    (0..frames / 2).for_each(|_| _ = switch_tabs(&mut watch));
    println!(
        "a frame with a new tab     {:.2?} of processor time",
        (thread_time(pid, &pid.to_string()) - before) / frames
    );
    drop((watch, terminal));
    reopening(&study);
}

/// With no process that has the run.
fn reopening(study: &Study) {
    let started = Instant::now();
    let mut review = Terminal::open(study, &["review", "study.yaml", "--simulate"], SIZE);
    println!("review: first answer       {:.2?}", time_until(&review, "Your grade", started));
    let mut keys = Vec::from_iter((1..=GRADES).map(|given| {
        sleep(Duration::from_millis(20));
        let pressed = Instant::now();
        review.send("1");
        time_until(&review, &format!(" {given} of "), pressed)
    }));
    keys.sort();
    let quit = Instant::now();
    review.send("q");
    let left = time_until(&review, "The report has them", quit);
    println!(
        "review: key to next answer {:.1?} at p50; {GRADES} grades recorded and exported {left:.2?} after `q`",
        keys[GRADES / 2]
    );

    review.exit_code();
    let started = Instant::now();
    let resumed = Terminal::open(study, &RUN, SIZE);
    println!("run: at its gate again     {:.2?}", time_until(&resumed, "PUBLISH", started));
}

fn main() {
    throughput();
    responsiveness();
}
