//! `holdpoint diff`.

use serde_json::{Value, json};

use crate::rig::*;

/// Two runs, `old` and `new`. The new one has another prompt, loses `bad` and `worse`, and has its rows in another
/// order with one replaced. The rows have no ids.
fn two_runs() -> Study {
    let study = Study::answering(|asked| {
        let loses = ["Please bad", "Please worse"].iter().any(|start| asked.text.contains(start));
        Some(Answer::text(if loses { "no\n```\n</details> @someone \x1b[2J" } else { "yes" }))
    });
    let mut campaign = study.campaign(0);
    campaign["graders"]["g"] = json!({"check": "equals", "value": "yes"});
    for (folder, prompt, questions) in [
        ("old", "{{ item.question }}", ["good", "bad", "worse", "fine", "dropped"]),
        ("new", "Please {{ item.question }}", ["added", "good", "bad", "worse", "fine"]),
    ] {
        study.write_lines("items.jsonl", &questions.map(|question| json!({"question": question})));
        campaign["arms"]["A"]["prompt"] = json!(prompt);
        study.save(&campaign);
        study.run(&["--dir", folder], DONE);
    }
    study
}

#[test]
fn items_are_paired_by_their_content() {
    let study = two_runs();
    let found: Value = study.holdpoint(&["diff", "old", "new", "--json"], DONE).stdout.parse().unwrap();
    let figures = &found["arms"]["A"]["graders"]["g"];
    assert_eq!([&figures["before"], &figures["after"], &figures["n"]], [&json!(1), &json!(0.5), &json!(4)]);
    let [low, high] = [0, 1].map(|end| figures["interval"][end].as_f64().unwrap());
    assert!((-1.0..-0.5).contains(&low) && high > 0.0, "{figures}");
    let changed = |item| json!({"item": item, "arm": "A", "grader": "g", "before": 1, "after": 0});
    assert_eq!(found["changed"], json!([changed("3"), changed("4")]));
    assert_eq!(found["campaign"][0]["path"], "arms.A.prompt");

    let same: Value = study.holdpoint(&["diff", "old", "old", "--json"], DONE).stdout.parse().unwrap();
    assert_eq!((&same["changed"], &same["campaign"], &same["paired_items"]), (&json!([]), &json!([]), &json!(5)));
    study.holdpoint(&["diff", "old", "."], BAD_INPUT);
}

#[test]
fn an_answer_stays_text_in_a_terminal_and_in_a_comment() {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let study = two_runs();
    let text = study.holdpoint(&["diff", "old", "new"], DONE).stdout;
    assert!(text.contains("[-yes-] {+no") && !text.contains('\x1b'), "{text}");

    let markdown = study.holdpoint(&["diff", "old", "new", "--markdown"], DONE).stdout;
    let (mut in_code, mut mentions) = (false, 0);
    for event in Parser::new(&markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) | Event::Html(text) if text.contains("@someone") => {
                assert!(in_code, "{markdown}");
                mentions += text.matches("@someone").count();
            }
            _ => {}
        }
    }
    assert_eq!(mentions, 2, "{markdown}");
}
