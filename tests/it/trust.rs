//! What a stranger's campaign may do only once it is trusted, and gates that need a signature.

use holdpoint::campaign::Campaign;
use holdpoint::preflight::trust::{Capabilities, concerns};
use serde_json::{Value, json};

use crate::rig::*;

#[cfg(unix)]
#[test]
fn a_program_runs_only_once_trusted_and_until_the_list_changes() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["checks"] = json!([{"name": "mark", "command": ["sh", "-c", "touch ran"]}]);
    study.save(&campaign);
    study.holdpoint(&["plan", "study.yaml"], DONE);
    for said in [study.holdpoint(&["check", "study.yaml"], CHECK_FAILED).said, study.run(&[], CHECK_FAILED).said] {
        assert!(said.contains(r#"runs sh -c "touch ran""#) && said.contains("--trust"), "{said}");
    }
    assert!(!study.folder.join("ran").exists());
    study.check(&["--trust"], DONE);
    assert!(study.folder.join("ran").exists());
    campaign["title"] = json!("Not on the list");
    study.save(&campaign);
    study.check(&[], DONE);

    study.write("copy.yaml", study.read("study.yaml"));
    assert!(study.holdpoint(&["check", "copy.yaml"], CHECK_FAILED).said.contains("--trust"));
    campaign["checks"][0]["command"][2] = json!("touch again");
    study.save(&campaign);
    study.holdpoint(&["check", "study.yaml"], CHECK_FAILED);
    assert!(!study.folder.join("again").exists());
}

/// Through the library, so that no mistake here could reach a host.
fn network_concerns(study: &Study, route: &Value, prompt_file: &str) -> Vec<String> {
    let mut campaign = study.campaign(1);
    campaign["models"]["writer"] = json!({"id": "writer", "price": "free", "max_tokens": 9});
    campaign["models"]["writer"].as_object_mut().unwrap().extend(route.as_object().unwrap().clone());
    campaign["arms"]["A"]["prompt"] = json!({"file": prompt_file});
    study.save(&campaign);
    concerns(
        &Campaign::load(&study.folder.join("study.yaml")).unwrap(),
        Capabilities { network: true, ..Capabilities::default() },
    )
}

#[test]
fn only_an_unusual_host_key_or_file_is_a_concern() {
    let study = Study::new();
    ["prompt.md", "../outside.md"].iter().for_each(|name| study.write(name, "{{ item.question }}"));
    let usual = json!({"provider": "openai"});
    assert_eq!(network_concerns(&study, &usual, "prompt.md"), [""; 0]);
    assert_eq!(network_concerns(&study, &study.model("writer"), "../outside.md"), [""; 0]);
    for (route, concern) in [
        (json!({"provider": "openai", "key_env": "OTHER"}), "OTHER, and prompts, to https://api.openai.com"),
        (
            json!({"provider": "openai", "base_url": "https://api.openai.com.invalid/v1"}),
            "OPENAI_API_KEY, and prompts, to https://api.openai.com.invalid",
        ),
        (
            json!({"provider": "ollama", "base_url": "http://box.invalid:11434/v1"}),
            "prompts to http://box.invalid:11434",
        ),
    ] {
        let found = network_concerns(&study, &route, "prompt.md");
        assert!(found.len() == 1 && found[0].ends_with(concern), "{found:?}");
    }
    assert!(network_concerns(&study, &usual, "../outside.md")[0].contains("outside.md"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../outside.md", study.folder.join("link.md")).unwrap();
        assert!(network_concerns(&study, &usual, "link.md")[0].contains("outside.md"));
    }
}

#[cfg(unix)]
#[test]
fn a_signed_gate_opens_only_for_a_ratifier_here_or_elsewhere() {
    let study = Study::new();
    let shell = |line: &str| assert!(study.command("sh", &["-c", line]).output().unwrap().status.success(), "{line}");
    shell(
        "mkdir ~/.ssh; for key in id_ed25519 other; do ssh-keygen -q -t ed25519 -N '' -C approver -f ~/.ssh/$key; done",
    );
    let mut campaign = study.campaign(1);
    campaign["ratifiers"] = json!([study.read("../home/.ssh/id_ed25519.pub").trim()]);
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    campaign["phases"].as_array_mut().unwrap().push(json!({"id": "sign-off"}));
    study.save(&campaign);
    study.run(&[], WAITING);

    let terminal = Terminal::open(&study, &["ratify", "study.yaml"], (200, 100));
    terminal.shows("ssh-keygen -Y sign");
    let screen = terminal.screen();
    let line = screen[screen.find("echo ").unwrap()..].lines().next().unwrap().split(" > ").next().unwrap();
    drop(terminal);
    assert_ne!(study.ratify(&[]), DONE);
    assert_ne!(study.ratify(&["--key", "../home/.ssh/other"]), DONE);
    study.run(&[], WAITING);
    assert_eq!(study.provider.requests(), 0);

    shell(&format!("{line} > ../gate.sig"));
    assert_eq!(study.ratify(&["--signature", "../gate.sig"]), DONE);
    study.run(&[], WAITING);
    assert_ne!(study.ratify(&["--signature", "../gate.sig"]), DONE);
    assert_eq!(study.ratify(&["--key", "../home/.ssh/id_ed25519"]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.provider.requests(), 2);
}

#[test]
#[cfg(unix)]
fn trust_that_cannot_be_kept_says_where_and_what_to_set() {
    let mut study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["checks"] = json!([{"name": "ready", "command": ["true"]}]);
    study.save(&campaign);
    study.env.insert("XDG_STATE_HOME".into(), study.folder.join("study.yaml").to_string_lossy().into());
    let said = study.run(&["--trust"], 1).said;
    assert!(said.contains("study.yaml/holdpoint/trusted") && said.contains("set XDG_STATE_HOME"), "{said}");
}
