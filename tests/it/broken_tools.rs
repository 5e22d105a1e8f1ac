//! A tool that can only give errors must not pass for a model that does badly.

use serde_json::json;

use crate::rig::*;

#[test]
fn a_missing_script_or_a_misspelt_argument_is_refused() {
    let sku = json!({"properties": {"sku": {"type": "string"}}});
    for (tool, words) in [
        (json!({"command": ["python3", "-u", "stok.py"]}), "there is no file `stok.py`"),
        (json!({"parameters": sku, "result": "{{ arguments.skuu }}"}), "did you mean `sku`?"),
    ] {
        let study = Study::new();
        let mut campaign = study.campaign(1);
        (campaign["tools"], campaign["arms"]["A"]["tools"]) = (json!({"stock": tool}), json!(["stock"]));
        study.save(&campaign);
        let said = study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said;
        assert!(said.contains(words), "{said}");
    }
}

#[test]
#[cfg(unix)]
fn the_memo_names_a_tool_that_gave_only_errors() {
    for (program, is_named) in [("false", true), ("true", false)] {
        let study = Study::new();
        let mut campaign = study.campaign(4);
        (campaign["tools"], campaign["arms"]["A"]["tools"]) =
            (json!({"stock": {"command": [program]}}), json!(["stock"]));
        study.save(&campaign);
        study.holdpoint(&["run", "study.yaml", "--plain", "--simulate", "--trust"], DONE);
        let memo = study.read("runs/study.simulated/exports/memo.md");
        assert_eq!(memo.contains("The tool `stock` gave"), is_named, "{memo}");
    }
}
