//! What a test needs: a scratch folder, a provider that keeps its own bill, a campaign and the binary.

pub mod batches;
mod journal;
mod provider;
pub mod socket;
mod terminal;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use holdpoint::money::Usd;
use serde_json::{Value, json};

pub use self::journal::{JournalRow, journal_rows, readable};
pub use self::provider::{Answer, Asked, Provider, listen};
pub use self::terminal::Terminal;

pub const BINARY: &str = env!("CARGO_BIN_EXE_holdpoint");
pub const KEY: &str = "sk-test-5f0c21a9d47e";
pub const DONE: i32 = 0;
pub const BAD_INPUT: i32 = 2;
pub const CHECK_FAILED: i32 = 3;
pub const WAITING: i32 = 4;
pub const HALTED: i32 = 5;
pub const NOT_PASSED: i32 = 6;

/// A study's folder, with `study.yaml` and `items.jsonl` once they are saved.
pub struct Study {
    pub provider: Provider,
    /// The whole environment of each command.
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    _scratch: tempfile::TempDir,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    /// Both streams.
    pub said: String,
}

pub struct Checked(pub Vec<holdpoint::stored::CheckItem>);

impl Checked {
    /// Checks that an item's line, such as `fail catalog writer: ...`, starts with `start` and holds `words`.
    #[track_caller]
    pub fn has(&self, start: &str, words: &str) -> &Self {
        let lines: Vec<_> = self.0.iter().map(|item| holdpoint::text::one_line(&item.to_string(), 2000)).collect();
        assert!(lines.iter().any(|line| line.starts_with(start) && line.contains(words)), "{lines:#?}");
        self
    }
}

/// Killed when dropped.
pub struct Background(pub Child);

pub fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

pub fn verdict(label: &str) -> Answer {
    Answer::text(&json!({"verdict": label}).to_string())
}

/// Items `q0`, `q1` and so on, whose questions start with `[q0]`.
pub fn items(count: usize) -> Vec<Value> {
    let item = |n| json!({"id": format!("q{n}"), "question": format!("[q{n}] What is twice {n}?"), "reference": 2 * n});
    (0..count).map(item).collect()
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Study {
    /// With a provider that answers everything well.
    pub fn new() -> Self {
        Self::answering(|_| None)
    }

    /// With a provider that follows `script`, and answers well where that gives `None`.
    pub fn answering(script: impl FnMut(&Asked) -> Option<Answer> + Send + 'static) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        let (folder, home) = (root.join("study"), root.join("home"));
        [&folder, &home].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        let mut env: BTreeMap<_, _> =
            env::vars().filter(|(name, _)| ["PATH", "SYSTEMROOT"].contains(&&*name.to_uppercase())).collect();
        for name in ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP"] {
            env.insert(name.into(), home.to_string_lossy().into());
        }
        let fixed = [("USER", "operator"), ("LANG", "C.UTF-8"), ("TERM", "xterm-256color"), ("TEST_KEY", KEY)];
        env.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        Self { provider: Provider::start(script), env, folder, _scratch: scratch }
    }

    /// At $3 in and $15 out, which is also what the provider bills.
    pub fn model(&self, id: &str) -> Value {
        json!({"provider": "compatible", "base_url": self.provider.url(), "key_env": "TEST_KEY", "id": id,
               "price": {"input": 3, "output": 15}, "max_tokens": 100})
    }

    /// Writes that many items, and gives a campaign to edit and save: one phase with no gate, in which the model
    /// `writer` answers as arm `A` and the model `judge` grades as grader `g`.
    pub fn campaign(&self, count: usize) -> Value {
        self.write_lines("items.jsonl", &items(count));
        json!({
            "holdpoint": 1, "id": "study", "budget": {"cap_usd": 50},
            "models": {"writer": self.model("writer"), "judge": self.model("judge")},
            "datasets": {"items": {"file": "items.jsonl"}},
            "arms": {"A": {"model": "writer", "prompt": "{{ item.question }}"}},
            "rubrics": {"right": {"prompt": "{{ item.question }} Is this right? {{ answer }}", "labels": {"correct": 1, "incorrect": 0}}},
            "graders": {"g": {"judge": "judge", "rubric": "right"}},
            "phases": [{"id": "main", "gate": "none", "dataset": "items", "arms": ["A"], "graders": ["g"]}],
        })
    }

    pub fn save(&self, campaign: &Value) {
        self.write("study.yaml", serde_json::to_string_pretty(campaign).unwrap());
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_lines(&self, name: &str, rows: &[Value]) {
        self.write(name, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.folder.join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Any program, in the study's folder and environment.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.folder).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"];
        let output = self.command("git", &[&identity, args].concat()).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits all that is in a folder, which becomes a repository if it is none, and gives the commit.
    pub fn commit(&self, repo: &str) -> String {
        self.git(&["-C", repo, "init", "-q"]);
        self.git(&["-C", repo, "add", "-A"]);
        self.git(&["-C", repo, "commit", "-q", "--allow-empty", "-m", "work"]);
        self.git(&["-C", repo, "rev-parse", "HEAD"])
    }

    /// Runs the binary, and checks its exit code.
    #[track_caller]
    pub fn holdpoint(&self, args: &[&str], expected: i32) -> Ran {
        let ran = self.attempt(args);
        assert_eq!(ran.code, expected, "holdpoint {}\n{}", args.join(" "), ran.said);
        ran
    }

    pub fn attempt(&self, args: &[&str]) -> Ran {
        let output = self.command(BINARY, args).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let said = format!("{stdout}{}", String::from_utf8(output.stderr).unwrap());
        Ran { code: output.status.code().unwrap_or(-1), stdout, said }
    }

    /// `run study.yaml --plain` with more flags.
    #[track_caller]
    pub fn run(&self, flags: &[&str], expected: i32) -> Ran {
        self.holdpoint(&[&["run", "study.yaml", "--plain"], flags].concat(), expected)
    }

    /// As [`PreparedCampaign::run`], without waiting for it.
    pub fn start(&self, flags: &[&str]) -> Background {
        let mut command = self.command(BINARY, &[&["run", "study.yaml", "--plain"], flags].concat());
        Background(command.stdout(Stdio::null()).spawn().unwrap())
    }

    /// As [`PreparedCampaign::start`], with no error output either.
    pub fn start_silently(&self) -> Background {
        let mut command = self.command(BINARY, &["run", "study.yaml"]);
        Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// `Null` while there is no run.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.attempt(&["status", "study.yaml", "--json"]).stdout).unwrap_or_default()
    }

    /// The items of `check study.yaml --json` with more flags.
    #[track_caller]
    pub fn check(&self, flags: &[&str], expected: i32) -> Checked {
        let ran = self.holdpoint(&[&["check", "study.yaml", "--json"], flags].concat(), expected);
        let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.said));
        assert_eq!(report["ok"], expected == DONE);
        Checked(serde_json::from_value(report["items"].clone()).unwrap())
    }

    pub fn spent(&self) -> Usd {
        usd(self.status()["spend"]["usd"].as_str().unwrap())
    }

    /// Runs until a halt for this reason, and gives its message.
    #[track_caller]
    pub fn halts_with(&self, reason: &str) -> String {
        self.run(&[], HALTED);
        let halt = &self.status()["halt"];
        assert_eq!(halt["reason"], reason, "{halt}");
        halt["message"].as_str().unwrap().to_owned()
    }

    /// Answers `ratify study.yaml` as a person would, and gives its exit code.
    pub fn ratify(&self, flags: &[&str]) -> i32 {
        self.ratify_run("study.yaml", flags)
    }

    pub fn ratify_run(&self, run: &str, flags: &[&str]) -> i32 {
        let mut terminal = Terminal::open(self, &[&["ratify", run], flags].concat(), (120, 200));
        let mut answered = String::new();
        until("ratify to end", || {
            let screen = terminal.screen();
            let question = screen.trim_end().lines().last().unwrap_or_default();
            if screen != answered
                && (question.ends_with("[y/N]") || question.ends_with("`:") || question.ends_with('?'))
            {
                let reply =
                    if question.ends_with("[y/N]") { "y" } else { question.rsplit('`').nth(1).unwrap_or_default() };
                terminal.send(&format!("{reply}\r"));
                answered = screen.clone();
            }
            terminal.has_exited()
        });
        terminal.exit_code()
    }

    pub fn export(&self, name: &str) -> String {
        self.read(Path::new("runs/study/exports").join(name))
    }

    pub fn results(&self) -> Vec<Value> {
        self.export("results.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each line of the results, by its JSON pointer, such as `/grades/g/status`.
    pub fn column(&self, pointer: &str) -> Vec<Value> {
        self.results().iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
    }
}

impl Background {
    pub fn exit_code(&mut self) -> i32 {
        until("the run to exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
