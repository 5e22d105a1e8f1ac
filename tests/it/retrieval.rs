//! Contexts, embeddings and the agent loop.

use serde_json::{Value, json};

use crate::rig::batches::{BatchEngine, Dialect};
use crate::rig::*;

const MANUAL: &str =
    "# Parcels\nEvery parcel is tracked.\n# Refunds\nRefunds take a month.\n# Hours\nWe open at nine.\n";

/// Two questions, of which the second shares no word with the section that answers it.
fn help_desk(study: &Study) -> Value {
    let mut campaign = study.campaign(0);
    let questions = [json!({"id": "a", "question": "Track my parcels"}), json!({"id": "b", "question": "Money back?"})];
    study.write_lines("items.jsonl", &questions);
    study.write("manual.md", MANUAL);
    campaign["contexts"] =
        json!({"help": {"query": "{{ item.question }}", "documents": {"files": "manual.md", "top_k": 1}}});
    campaign["arms"]["A"]["prompt"] = json!("{{ item.question }}|{{ context.help }}");
    campaign["phases"][0]["graders"] = json!([]);
    campaign
}

fn prompts(study: &Study) -> Vec<String> {
    let mut prompts: Vec<_> = study.provider.asked_of("writer").into_iter().map(|asked| asked.text).collect();
    prompts.sort();
    prompts
}

#[test]
fn a_context_reaches_the_prompt_and_a_part_that_never_fires_shuts_the_gate() {
    let study = Study::new();
    let mut campaign = help_desk(&study);
    campaign["contexts"]["help"]["rules"] = json!([{"name": "stripes", "pattern": "zebra", "note": "Be kind."}]);
    study.save(&campaign);
    assert!(study.run(&[], CHECK_FAILED).said.contains("stripes"));
    assert_eq!(study.provider.requests(), 0);

    campaign["contexts"]["help"]["rules"][0]["pattern"] = json!("money");
    study.save(&campaign);
    study.run(&["--new"], DONE);
    assert_eq!(
        prompts(&study),
        ["Money back?|Be kind.", "Track my parcels|[manual.md]\n# Parcels\nEvery parcel is tracked."]
    );
}

#[test]
fn an_empty_corpus_is_refused_before_any_spend() {
    let study = Study::new();
    study.save(&help_desk(&study));
    study.write("manual.md", "\n");
    assert!(study.run(&[], BAD_INPUT).said.contains("empty"));
    assert_eq!(study.provider.requests(), 0);
}

/// Plays `writer-b` as an embedding model that knows what money has to do with refunds.
fn embed(asked: &Asked) -> Option<Answer> {
    let vector = |text: &Value| {
        let about = |words: &[&str]| u8::from(words.iter().any(|word| text.as_str().unwrap().contains(word)));
        json!([about(&["Money", "Refund"]), about(&["parcel"]), 0.1])
    };
    Some(Answer::embeddings(asked.body["input"].as_array()?.iter().map(vector)))
}

fn hybrid_desk(study: &Study) -> Value {
    let mut campaign = help_desk(study);
    campaign["models"]["vectors"] = study.model("writer-b");
    campaign["contexts"]["help"]["documents"]["embedding"] = json!("vectors");
    campaign
}

fn embedded(study: &Study) -> Vec<Value> {
    study
        .provider
        .asked_of("writer-b")
        .iter()
        .flat_map(|asked| asked.body["input"].as_array().unwrap().clone())
        .collect()
}

#[test]
fn embeddings_are_planned_wait_for_the_gate_and_are_bought_once() {
    let study = Study::answering(embed);
    let mut campaign = hybrid_desk(&study);
    campaign["phases"] = json!([
        {"id": "smoke", "dataset": "items", "first": 1, "arms": ["A"]},
        {"id": "main", "gate": "none", "dataset": "items", "arms": ["A"]},
    ]);
    study.save(&campaign);
    let plan: Value = serde_json::from_str(&study.holdpoint(&["plan", "study.yaml", "--json"], DONE).stdout).unwrap();
    study.run(&[], WAITING);
    assert_eq!((&plan["calls"], study.provider.requests()), (&json!(4), 0));

    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(prompts(&study)[0], "Money back?|[manual.md]\n# Refunds\nRefunds take a month.");
    assert_eq!((study.provider.requests(), embedded(&study).len(), study.spent()), (4, 5, study.provider.bill()));

    // An edit buys the vector of that section, and an answer only where its prompt comes out different.
    let edits =
        [(MANUAL.to_owned(), 5, 2), (MANUAL.replace("nine", "ten"), 6, 2), (MANUAL.replace("month", "week"), 7, 3)];
    for (manual, texts, answers) in edits {
        campaign["title"] = json!(format!("With {texts} texts"));
        campaign["phases"][0]["gate"] = json!("none");
        study.save(&campaign);
        study.write("manual.md", manual);
        study.holdpoint(&["amend", "study.yaml", "--reason", "edited"], WAITING);
        assert_eq!(study.ratify(&[]), DONE);
        while study.attempt(&["run", "study.yaml", "--plain"]).code == WAITING {
            assert_eq!(study.ratify(&[]), DONE);
        }
        assert_eq!((embedded(&study).len(), prompts(&study).len()), (texts, answers));
    }
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_failed_batch_halts_before_any_prompt_and_only_it_is_bought_again() {
    let study = Study::answering(|asked| match (&*asked.model, asked.nth) {
        ("writer-b", 2) => Some(Answer::error(500, "a transient error")),
        ("writer-b", 3) => Some(Answer::error(400, "too long")),
        _ => embed(asked),
    });
    let mut campaign = hybrid_desk(&study);
    campaign["models"]["vectors"]["concurrency"] = json!(1);
    study.write("manual.md", (0..70).map(|n| format!("# Note {n}\nText.\n")).collect::<String>() + MANUAL);
    study.save(&campaign);
    assert!(study.halts_with("blocked").contains("too long"));
    assert!(prompts(&study).is_empty());

    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    let sizes: Vec<_> =
        study.provider.asked_of("writer-b").iter().map(|asked| asked.body["input"].as_array().unwrap().len()).collect();
    assert_eq!((sizes, study.spent()), (vec![64, 11, 11, 11], study.provider.bill()));
    assert!(prompts(&study)[0].ends_with("Refunds take a month."));
}

#[test]
fn chosen_passages_reach_a_batched_judge_whose_calls_are_bought_once() {
    let (study, engine) = (Study::answering(embed), BatchEngine::start(Dialect::Openai));
    engine.account().script = Box::new(|_, text| {
        let is_chosen = !text.contains("Money") || text.contains("number. [manual.md]\\n# Refunds");
        Some(if is_chosen { "correct" } else { "incorrect" }.to_owned())
    });
    let mut campaign = hybrid_desk(&study);
    campaign["models"]["judge"] = engine.model("judge");
    campaign["rubrics"]["right"]["prompt"] =
        json!("{{ dimension }} {{ item.question }} {{ answer }} {{ context.help }}");
    campaign["rubrics"]["right"]["dimensions"] = json!(["tone", "facts"]);
    campaign["rubrics"]["right"]["protocol"] = json!("per-dimension");
    campaign["phases"][0]["graders"] = json!(["g"]);
    study.save(&campaign);
    study.run(&[], DONE);
    assert_eq!(study.column("/grades/g/label"), ["correct"; 2]);
    assert_eq!((engine.account().billed.len(), embedded(&study).len()), (4, 5));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn embeddings_cannot_pass_the_cap() {
    let study = Study::answering(embed);
    let mut campaign = hybrid_desk(&study);
    campaign["budget"]["cap_usd"] = json!(0.003);
    study.write("manual.md", MANUAL.replace("nine", &"nine ".repeat(400)));
    study.save(&campaign);
    study.halts_with("budget_cap");
    assert_eq!(study.provider.requests(), 0);
}

#[test]
fn each_item_can_have_a_corpus_of_its_own_ranked_by_embeddings() {
    let study = Study::answering(embed);
    let mut campaign = hybrid_desk(&study);
    let item = |notes: [&str; 2]| json!({"question": "Money back?", "notes": notes});
    study.write_lines("items.jsonl", &[item(["A parcel.", "Refunds: no."]), item(["Refunds: yes.", "A parcel."])]);
    campaign["contexts"]["help"]["documents"] = json!({"column": "notes", "top_k": 1, "embedding": "vectors"});
    study.save(&campaign);
    study.run(&[], DONE);
    assert_eq!(prompts(&study), ["Money back?|[notes 1]\nRefunds: yes.", "Money back?|[notes 2]\nRefunds: no."]);
    assert_eq!(embedded(&study).len(), 4);
}

#[test]
fn an_agent_that_is_halted_mid_loop_goes_on_from_its_last_turn() {
    let study = Study::answering(|asked| {
        Some(match asked.nth {
            1 => Answer::text("Let me think."),
            2 => Answer::text("RETRIEVE: refund"),
            3 => Answer::error(402, "no credit"),
            _ => Answer::text("FINISH: A month."),
        })
    });
    let mut campaign = study.campaign(0);
    study.write_lines("items.jsonl", &[json!({"question": "How long?", "manual": MANUAL})]);
    campaign["arms"]["A"]["agent"] = json!({"corpus": "manual", "top_k": 1, "steps": 3});
    campaign["phases"][0]["graders"] = json!([]);
    study.save(&campaign);
    study.halts_with("blocked");
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);

    let asked = study.provider.asked_of("writer");
    assert_eq!((asked.len(), &asked[2].body), (4, &asked[3].body));
    for said in ["not an action", "Refunds take a month.", "last turn"] {
        assert!(asked[3].text.contains(said) && !asked[0].text.contains(said), "{said}");
    }
    assert!(!asked[3].text.contains("parcel"));
    assert_eq!(study.column("/answer"), ["A month."]);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}
