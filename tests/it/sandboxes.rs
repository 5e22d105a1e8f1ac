//! Running what a model wrote: its grades, its limits, what it can see, and that nothing of it is left.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::{Value, json};

use crate::rig::*;

/// The first runs in a fork of a warm interpreter, and the second in a sandbox of its own.
const COMMANDS: [&[&str]; 2] = [&["python3", "main.py"], &["python3", "-B", "main.py"]];

/// Says what it skips on the real error stream, which the test harness does not capture.
fn can_run() -> bool {
    let mut trial = Command::new("bwrap");
    trial.args([
        "--unshare-all",
        "--unshare-user",
        "--disable-userns",
        "--ro-bind",
        "/",
        "/",
        "/usr/bin/python3",
        "-V",
    ]);
    let works = trial.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success());
    if !works {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // The harness would capture `eprintln!`, and this must be seen.
        let _ = writeln!(io::stderr(), "skipped {test}: it needs bubblewrap 0.8 and /usr/bin/python3");
    }
    works
}

/// Each answer is a Python program, which passes if it gets to its end.
fn campaign(study: &Study, answers: &[impl AsRef<str>], command: &[&str], sandbox: Value) -> Value {
    let mut campaign = study.campaign(0);
    let rows = answers.iter().enumerate().map(|(id, answer)| json!({"id": id, "answer": answer.as_ref()}));
    study.write_lines("items.jsonl", &rows.collect::<Vec<_>>());
    let files = json!({"main.py": "{{ answer | code }}\nprint('all passed')"});
    campaign["graders"]["g"] =
        json!({"check": "tests", "sandbox": "work", "files": files, "command": command, "value": "all passed"});
    (campaign["arms"]["A"], campaign["sandboxes"]) = (json!({"column": "answer"}), json!({"work": sandbox}));
    campaign
}

/// For each answer: nothing if it passed, and otherwise why not.
fn causes(study: &Study, campaign: &Value) -> Vec<String> {
    study.save(campaign);
    study.run(&["--trust", "--new"], DONE);
    study.holdpoint(&["verify", "runs/study"], DONE);
    let cause = |grade: &Value| {
        assert_eq!((&grade["status"], grade["score"] == 1), (&json!("ok"), grade["cause"].is_null()), "{grade}");
        grade["cause"].as_str().unwrap_or_default().to_owned()
    };
    study.column("/grades/g").iter().map(cause).collect()
}

/// Each case is a program, and words in its cause. Those that pass have none.
#[track_caller]
fn end_as(study: &Study, sandbox: &Value, cases: &[(&str, &str)]) {
    let answers: Vec<_> = cases.iter().map(|(answer, _)| answer).collect();
    for command in COMMANDS {
        let causes = causes(study, &campaign(study, &answers, command, sandbox.clone()));
        for ((answer, words), cause) in cases.iter().zip(causes) {
            assert!(cause.contains(words) && cause.is_empty() == words.is_empty(), "{command:?}\n{answer}\n{cause}");
        }
    }
}

/// Whether any process has this among its arguments.
fn is_running(argument: &str) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.into_iter().any(|line| line.split(|byte| *byte == 0).any(|word| word == argument.as_bytes()))
}

#[test]
fn code_passes_if_it_exits_well_and_prints_the_value() {
    if !can_run() {
        return;
    }
    let files = json!({"data/{{ item.id }}.txt": "{{ item.id }}", "helper.py": "X = 1"});
    let cases = [
        ("Here it is:\n```python\nimport helper\nassert helper.X == 1 and __name__ == '__main__'\n```\nDone.", ""),
        ("assert open('data/1.txt').read() == '1'", ""),
        ("assert 1 == 2, 'one is not two'", "exited with code 1: AssertionError: one is not two"),
        ("def f(", "SyntaxError"),
        ("raise SystemExit(0)", "does not end with"),
        ("import atexit, os; atexit.register(os._exit, 3)", "code 3"),
        ("import os; os.kill(os.getpid(), 9)", "code 137"),
        ("input()", "EOFError"),
        ("import multiprocessing as m\nassert m.get_context('fork').Pool(2).map(abs, [-1, -2]) == [1, 2]", ""),
    ];
    end_as(&Study::new(), &json!({"files": files}), &cases);
}

#[test]
fn each_limit_is_a_fail_that_names_it() {
    if !can_run() {
        return;
    }
    let together = "import os, time\nos.fork(); os.fork()\nx = bytearray(b'x') * 40_000_000\ntime.sleep(60)";
    let cases = [
        ("x = bytearray(b'x') * 2**28", "memory limit"),
        (together, "memory limit"),
        ("while True: print('x' * 1000)", "output limit"),
        ("open('big', 'w').write('x' * 4_000_000)", "disk limit"),
        ("open('/tmp/big', 'w').write('x' * 4_000_000)", "disk limit"),
        ("import subprocess\nfor _ in range(40): subprocess.Popen(['sleep', '60'])", "temporarily unavailable"),
        ("pass", ""),
    ];
    let study = Study::new();
    end_as(&study, &json!({"memory": "100MB", "disk": "1MB", "output": "64KB", "processes": 8}), &cases);
    end_as(&study, &json!({"timeout": "200ms"}), &[("while True: pass", "time limit")]);
}

#[test]
fn code_sees_nothing_of_the_study_or_of_other_units() {
    if !can_run() {
        return;
    }
    let (study, listener) = (Study::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let facts = [
        format!("not os.path.exists({:?})", study.folder),
        format!("socket.socket().connect_ex(('127.0.0.1', {})) != 0", listener.local_addr().unwrap().port()),
        "'TEST_KEY' not in os.environ and os.getuid() != 0".into(),
        "os.listdir() == ['main.py'] and os.listdir('/tmp') == os.listdir('/dev/shm') == []".into(),
        "not any(os.access(folder, os.W_OK) for folder in ['/', '/usr', '/dev', '/etc'])".into(),
        "'CapPrm:\\t0000000000000000' in open('/proc/self/status').read()".into(),
        "sum(name.isdigit() for name in os.listdir('/proc')) <= 3".into(),
        "socket.create_server(('127.0.0.1', 8000))".into(),
    ];
    let litter = "for folder in ['.', '/tmp', '/dev/shm']: open(folder + '/note', 'w')";
    let programs = facts.map(|fact| format!("import os, socket\nassert {fact}\n{litter}"));
    let cases: Vec<_> = programs.iter().chain(&programs).map(|program| (program.as_str(), "")).collect();
    end_as(&study, &json!({}), &cases);
}

#[test]
fn what_is_listed_can_be_read_and_not_written() {
    if !can_run() {
        return;
    }
    let study = Study::new();
    study.write("tools/table.txt", "seven");
    let beside = format!("import os; assert os.listdir({:?}) == ['tools']", study.folder);
    let cases =
        [("assert open('tools/table.txt').read() == 'seven'", ""), (&beside, ""), ("open('tools/new', 'w')", "Error")];
    end_as(&study, &json!({"read": ["tools"]}), &cases);

    fs::create_dir(study.folder.join("tools/bin")).unwrap();
    symlink("/usr/bin/python3", study.folder.join("tools/bin/python")).unwrap();
    let own_python = campaign(&study, &["pass"], &["tools/bin/python", "main.py"], json!({"read": "tools"}));
    assert_eq!(causes(&study, &own_python), [""]);
}

#[test]
fn no_process_outlives_its_unit_or_a_killed_run() {
    if !can_run() {
        return;
    }
    for (index, command) in COMMANDS.into_iter().enumerate() {
        let (study, seconds) = (Study::new(), format!("90.{}{index}", std::process::id()));
        let detached =
            format!("import subprocess\nchild = subprocess.Popen(['sleep', '{seconds}'], start_new_session=True)");
        assert_eq!(causes(&study, &campaign(&study, &[&detached], command, json!({}))), [""]);
        until("the child to end with its unit", || !is_running(&seconds));

        study.save(&campaign(&study, &[format!("{detached}\nchild.wait()")], command, json!({"timeout": "5m"})));
        let run = study.start(&["--trust", "--new"]);
        until("the child to start", || is_running(&seconds));
        drop(run);
        until("the child to end with the run", || !is_running(&seconds));
    }
}

#[test]
fn the_checklist_proves_that_a_sandbox_starts() {
    if !can_run() {
        return;
    }
    let study = Study::new();
    study.write(".env", "OTHER=1");
    for (program, sandbox, code, start, words) in [
        ("python3", json!({}), DONE, "ok sandbox work", "bubblewrap"),
        ("no-such-program", json!({}), CHECK_FAILED, "fail sandbox work", "no program `no-such-program`"),
        ("python3", json!({"read": "absent"}), CHECK_FAILED, "fail sandbox work", "cannot read"),
        ("python3", json!({"read": ".."}), CHECK_FAILED, "fail sandbox work", "would show"),
        ("python3", json!({"read": ".env"}), CHECK_FAILED, "fail sandbox work", "would show"),
    ] {
        study.save(&campaign(&study, &["pass"], &[program], sandbox));
        study.check(&["--trust"], code).has(start, words);
    }
}

#[test]
fn with_no_sandbox_installed_nothing_runs() {
    let mut study = Study::new();
    let programs = study.folder.with_file_name("programs");
    fs::create_dir(&programs).unwrap();
    study.env.insert("PATH".into(), programs.display().to_string());
    let trace = study.folder.join("ran");
    for (sandbox, words) in [(json!({}), "bubblewrap"), (json!({"image": "python"}), "Podman or Docker")] {
        study.save(&campaign(&study, &[format!("open({trace:?}, 'w')")], &["/usr/bin/python3", "main.py"], sandbox));
        study.check(&["--trust"], CHECK_FAILED).has("fail sandbox work", words);
        study.run(&["--trust"], CHECK_FAILED);
    }
    // An engine that is installed, and has no such image.
    fs::write(programs.join("podman"), "#!/bin/sh\necho image not known >&2; exit 125").unwrap();
    fs::set_permissions(programs.join("podman"), fs::Permissions::from_mode(0o755)).unwrap();
    study.check(&["--trust"], CHECK_FAILED).has("fail sandbox work", "image not known");
    assert!(!trace.exists());
}

#[test]
fn a_faulty_sandbox_or_test_is_refused_at_load() {
    let study = Study::new();
    for (pointer, value, words) in [
        ("/graders/g/files", json!({"../main.py": ""}), "does not stay inside"),
        ("/graders/g/sandbox", json!(null), "never runs outside"),
        ("/graders/g/sandbox", json!("other"), "`other`"),
        ("/graders/g/value", json!(["a", "b"]), "one value"),
        ("/sandboxes/work", json!({"files": {"/etc/x": ""}}), "does not stay inside"),
        ("/sandboxes/work", json!({"files": {"x": "{{ item.absent }}"}}), "absent"),
        ("/sandboxes/work", json!({"files": {"x": "{{ answer }}"}}), "cannot see"),
        ("/sandboxes/work", json!({"memory": 512}), "512MB"),
    ] {
        let mut campaign = campaign(&study, &["pass"], COMMANDS[0], json!({}));
        *campaign.pointer_mut(pointer).unwrap() = value;
        study.save(&campaign);
        let said = study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said;
        assert!(said.contains(words), "{said}");
    }
}

/// The model makes one round of shell calls in each reply, and then answers.
fn agent(rounds: Vec<Vec<String>>) -> (Study, Value) {
    let study = Study::answering(move |asked| {
        let round = rounds.get(said(asked, "assistant").len())?;
        let call = |(index, command)| {
            let function = json!({"name": "shell", "arguments": json!({"command": command}).to_string()});
            json!({"id": format!("call_{index}"), "type": "function", "function": function})
        };
        let calls: Vec<_> = round.iter().enumerate().map(call).collect();
        let message = json!({"role": "assistant", "content": null, "tool_calls": calls});
        Some(Answer::usual().with("choices", json!([{"message": message, "finish_reason": "tool_calls"}])))
    });
    let mut campaign = study.campaign(1);
    campaign["sandboxes"] = json!({"work": {"files": {"log": "{{ item.id }}"}, "output": "64KB", "timeout": "5m"}});
    (campaign["tools"], campaign["arms"]["A"]["tools"]) = (json!({"shell": {"sandbox": "work"}}), json!(["shell"]));
    campaign["graders"]["g"] =
        json!({"check": "tests", "sandbox": "work", "command": ["cat", "log"], "value": "q0abc"});
    (study, campaign)
}

fn said(asked: &Asked, role: &str) -> Vec<String> {
    let messages = asked.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
    messages.map(|message| message["content"].as_str().unwrap_or_default().to_owned()).collect()
}

fn rounds(rounds: &[&[&str]]) -> Vec<Vec<String>> {
    rounds.iter().map(|round| round.iter().map(|command| command.to_string()).collect()).collect()
}

#[test]
fn a_shell_keeps_its_folder_for_graders_in_any_phase() {
    if !can_run() {
        return;
    }
    let (study, mut campaign) = agent(rounds(&[
        &["sleep 0.2; printf a >>log", "printf b >>log; echo oops >&2; exit 3", "printf x >>log; yes"],
        &["printf c >>log; ln -s /etc/passwd link; sleep 600 & cat log"],
    ]));
    campaign["graders"]["wipes"] = json!({"check": "tests", "sandbox": "work", "command": ["rm", "log"]});
    let mut first = campaign["phases"][0].clone();
    (first["id"], first["graders"]) = (json!("first"), json!(["wipes"]));
    campaign["phases"].as_array_mut().unwrap().insert(0, first);
    assert_eq!(causes(&study, &campaign), [""]);
    let results = said(study.provider.asked_of("writer").last().unwrap(), "tool");
    assert_eq!(
        [&results[0], &results[1], &results[3]],
        ["(no output)", "Error: the command exited with code 3\noops", "q0abc"]
    );
    assert!(results[2].contains("output limit") && results[2].contains("undone"), "{}", results[2]);
    assert!(!study.folder.join("runs/study/sandboxes").exists());
}

#[test]
fn a_folder_outlives_a_crash_without_the_command_that_it_cut_short() {
    if !can_run() {
        return;
    }
    let seconds = format!("0.0{}", std::process::id());
    let waits = format!("printf b >>log; until test -e signals/go; do sleep {seconds}; done");
    let (study, mut campaign) = agent(rounds(&[&["printf a >>log"], &[&waits], &["printf c >>log"]]));
    study.write("signals/ready", "");
    campaign["sandboxes"]["work"]["read"] = json!("signals");
    study.save(&campaign);
    let run = study.start(&["--trust"]);
    until("the second command to wait", || is_running(&seconds));
    drop(run);
    study.write("signals/go", "");
    study.run(&[], DONE);
    study.holdpoint(&["verify", "runs/study"], DONE);
    assert_eq!((study.column("/grades/g/score"), study.provider.requests()), (vec![json!(1)], 4));
}

#[test]
#[ignore = "needs Podman or Docker, and HOLDPOINT_TEST_IMAGE naming a pulled image that has Python"]
fn an_image_runs_the_same_commands() {
    let mut study = Study::new();
    // The engine finds its images through the user's own folders.
    study.env.extend(std::env::vars().filter(|(name, _)| name == "HOME" || name.starts_with("CONTAINERS_")));
    study.env.insert("XDG_STATE_HOME".into(), study.folder.with_file_name("state").display().to_string());
    let sandbox = json!({"image": std::env::var("HOLDPOINT_TEST_IMAGE").unwrap(), "memory": "100MB", "timeout": "5s"});
    let cases = [
        ("import os; assert os.listdir() == ['main.py'] and 'TEST_KEY' not in os.environ", ""),
        ("assert False", "code 1"),
        ("x = bytearray(b'x') * 2**28", "memory limit"),
        ("import os; os.system('sleep 90.5')", "time limit"),
    ];
    end_as(&study, &sandbox, &cases);
    until("the container to end", || !is_running("90.5"));
}
