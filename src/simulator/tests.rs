use std::sync::Arc;

use super::Simulator;
use super::answer_text::Quality;
use crate::campaign::{Campaign, Template, Vars};
use crate::chat::{ChatRequest, FinishReason, Message, Reply, Role};
use crate::grade::{AskedMarks, JudgeReply, Malformed, read_reply};
use crate::provider::tests::asking;
use crate::provider::{
    Bill, DecodedResponse, EncodedRequest, Keys, OutgoingCall, Sender, decode, encode, encode_embeddings,
    read_embeddings,
};
use crate::stored::{CallFailure, CallPurpose, Spec};

const CAMPAIGN: &str = r#"
holdpoint: 1
id: rehearsal
budget: {cap_usd: 1}
models:
  plain: &model {provider: openai, id: one, price: {input: 1, output: 2}, max_tokens: 2000,
                 simulate: {latency: 1ms, faults: 0, quality: 0.7}}
  streamed: {<<: *model, stream: true, serves: "one-20[0-9]?-*"}
  native: {<<: *model, provider: anthropic}
  native-streamed: {<<: *model, provider: anthropic, stream: true, max_tokens: 9}
  flaky: {<<: *model, simulate: {latency: 1ms, faults: 1}}
  judge: &judge {<<: *model, provider: ollama, simulate: {latency: 1ms, faults: 0, quality: 1}}
  careless: {<<: *judge, simulate: {latency: 1ms, faults: 0, unreadable: [2]}}
datasets: {items: {file: items.jsonl}}
arms:
  alone: {model: plain, prompt: "{{ item.q }}"}
  looping: {model: native, prompt: "{{ item.q }}", agent: {corpus: notes, steps: 3}}
rubrics:
  right: {prompt: "Reference: {{ item.reference }}\nAnswer: {{ answer }}\nDecide.", labels: {correct: 1, incorrect: 0}}
  rich: {prompt: "{{ answer }}", scale: [1, 5], dimensions: [tone, law], within: scores}
  each: {prompt: "{{ dimension }} of {{ answer }}", scale: [0, 1], dimensions: [tone, law], protocol: per-dimension}
  better: {prompt: "A: {{ first }}\nB: {{ second }}"}
graders:
  right: {judge: judge, backup: careless, rubric: right}
  rich: {judge: judge, rubric: rich}
  each: {judge: judge, rubric: each}
  better: {judge: judge, rubric: better, versus: alone}
phases: [{id: main, dataset: items, arms: [alone, looping], graders: [right, rich, each, better]}]
"#;
const ITEM: &str = r#"{"q": "Why?", "reference": "the tidal mill", "notes": "Some notes."}"#;

struct Rehearsal {
    spec: Arc<Spec>,
    sender: Sender,
    _simulator: Simulator,
}

async fn rehearsal() -> Rehearsal {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("c.yaml"), CAMPAIGN).unwrap();
    std::fs::write(folder.path().join("items.jsonl"), ITEM).unwrap();
    let spec = Campaign::load(&folder.path().join("c.yaml")).unwrap().spec;
    let simulator = Simulator::start(spec.clone()).await.unwrap();
    let sender = Sender::new(&spec, Keys::none().into(), Some(simulator.url())).unwrap();
    Rehearsal { spec, sender, _simulator: simulator }
}

impl Rehearsal {
    async fn call(&self, name: &str, request: EncodedRequest, purpose: CallPurpose) -> Result<Reply, CallFailure> {
        let model = &self.spec.models[name];
        let exchange = self.sender.send(&name.into(), &request, OutgoingCall { purpose, live: None }).await;
        assert_eq!(exchange.wire.first_token_ms.is_some(), model.stream);
        let DecodedResponse { result, bill } = decode(model, request.api, &exchange);
        match bill {
            Bill::Known { usage, .. } => {
                assert!(usage.input <= request.bound.input && usage.output <= request.bound.output)
            }
            _ => assert!(bill == Bill::Released && result.is_err()),
        }
        result
    }

    async fn ask(&self, name: &str, prompt: &ChatRequest) -> Result<Reply, CallFailure> {
        self.call(name, encode(&self.spec.models[name], prompt), CallPurpose::Answer).await
    }

    async fn grade(
        &self,
        name: &str,
        grader: &str,
        asked: AskedMarks,
        [first, second]: [&str; 2],
    ) -> Result<JudgeReply, Malformed> {
        let rubric = &self.spec.rubrics[grader];
        let item = crate::campaign::Item::from_row(ITEM.as_bytes()).unwrap();
        let vars =
            Vars::new(&item).with("answer", first).with("first", first).with("second", second).with("dimension", "law");
        let prompt = Template::compile(rubric.prompt.as_ref().unwrap()).unwrap().render(&vars).unwrap();
        let dimension = if let AskedMarks::Dimension(index) = asked { Some(index) } else { None };
        let purpose = CallPurpose::Grade { grader: grader.into(), dimension };
        let reply = self.call(name, encode(&self.spec.models[name], &asking(&prompt)), purpose).await.unwrap();
        read_reply(&reply.text(), &[first, second], rubric, asked)
    }

    async fn score(&self, grader: &str, asked: AskedMarks, answers: [&str; 2]) -> f64 {
        self.grade("judge", grader, asked, answers).await.unwrap().marks[0].score.to_f64()
    }
}

#[tokio::test]
async fn every_format_answers_within_its_hold_and_the_same_each_time() {
    let rehearsal = rehearsal().await;
    let prompt = asking("The tidal mill at the harbour ground corn. What did the tidal mill grind?");
    for (name, served) in [("plain", "one"), ("streamed", "one-2000-"), ("native", "one"), ("native-streamed", "one")] {
        let reply = rehearsal.ask(name, &prompt).await.unwrap();
        assert_eq!(
            (reply.served.as_deref(), reply.finish == FinishReason::Length),
            (Some(served), name == "native-streamed")
        );
        assert_eq!(rehearsal.ask(name, &prompt).await.unwrap(), reply);
        assert!(rehearsal.sender.probe(&name.into()).await.catalog.unwrap().find("one").is_some());
    }
}

#[tokio::test]
async fn judges_find_the_share_of_good_answers_that_the_campaign_sets() {
    let (rehearsal, mut good) = (rehearsal().await, 0.0);
    for index in 0..100 {
        let answer =
            rehearsal.ask("plain", &asking(&format!("What is fact {index}?"))).await.unwrap().text().into_owned();
        good += rehearsal.score("right", AskedMarks::All, [&answer, ""]).await;
    }
    assert!((60.0..=80.0).contains(&good), "{good}");
}

#[tokio::test]
async fn every_kind_of_rubric_gets_a_valid_reply_that_prefers_the_better_answer() {
    let rehearsal = rehearsal().await;
    let (good, bad) = (Quality::Excellent.opening(), Quality::Wrong.opening());
    let kinds = [
        ("right", AskedMarks::All),
        ("rich", AskedMarks::All),
        ("each", AskedMarks::Dimension(1)),
        ("better", AskedMarks::Pairwise),
    ];
    for (grader, asked) in kinds {
        assert!(
            rehearsal.score(grader, asked, [good, bad]).await > rehearsal.score(grader, asked, [bad, good]).await,
            "{grader}"
        );
    }
    assert_eq!(rehearsal.score("better", AskedMarks::Pairwise, [good, good]).await, 0.5);
}

#[tokio::test]
async fn an_answer_from_elsewhere_is_compared_with_the_reference() {
    let rehearsal = rehearsal().await;
    assert_eq!(rehearsal.score("right", AskedMarks::All, ["It was the Tidal Mill.", ""]).await, 1.0);
    assert_eq!(rehearsal.score("right", AskedMarks::All, ["It was the lighthouse.", ""]).await, 0.0);
}

#[tokio::test]
async fn faults_pass_and_unreadable_replies_come_when_set() {
    let rehearsal = rehearsal().await;
    let (mut answered, mut readable) = (Vec::new(), Vec::new());
    for question in ["first", "second", "second"] {
        answered.push(rehearsal.ask("flaky", &asking(question)).await.is_ok());
        readable.push(rehearsal.grade("careless", "right", AskedMarks::All, [question, ""]).await.is_ok());
    }
    assert_eq!((answered, readable), (vec![true, false, true], vec![true, false, true]));
}

#[tokio::test]
async fn a_loop_searches_and_then_finishes_in_time() {
    let rehearsal = rehearsal().await;
    let mut prompt = asking("Reply RETRIEVE: or FINISH:. Where is the tidal mill?");
    let first = rehearsal.ask("native", &prompt).await.unwrap().text().into_owned();
    assert_eq!(first, "RETRIEVE: where tidal mill");
    let turn = [Message::new(Role::Assistant, first), Message::new(Role::User, "None.")];
    prompt.messages.extend([turn.clone(), turn].concat());
    assert!(rehearsal.ask("native", &prompt).await.unwrap().text().into_owned().starts_with("FINISH: "));
}

#[tokio::test]
async fn texts_with_words_in_common_are_embedded_close_together() {
    let rehearsal = rehearsal().await;
    let request =
        encode_embeddings(&rehearsal.spec.models["plain"], &["tidal mill", "the tidal mill turns", "winter wheat"]);
    let exchange = rehearsal.sender.send(&"plain".into(), &request, OutgoingCall::default()).await;
    let vectors = read_embeddings(&exchange.body).unwrap();
    let likeness = |other: usize| vectors[0].iter().zip(&vectors[other]).map(|(a, b)| a * b).sum::<f32>();
    assert!(likeness(1) > likeness(2) + 0.5);
    assert!(rehearsal.call("plain", request, CallPurpose::Answer).await.is_ok());
}
