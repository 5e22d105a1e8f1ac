//! A provider that fails in every way that real ones do, and keeps its own bill.

use serde_json::{Value, json};

use super::random::Dice;
use crate::provider::{EncodedRequest, Exchange};
use crate::stored::{Api, ResponseEnd, ResponseMeta};

pub struct Provider {
    /// One request in this many goes wrong.
    pub faulty: u64,
    pub bill_nanos: u64,
    answers: u64,
}

impl Provider {
    pub fn new(dice: &mut Dice) -> Self {
        Self { faulty: dice.pick(&[3, 6, 20, 1000]), bill_nanos: 0, answers: 0 }
    }

    /// Bills a request as it arrives, and gives what will come back.
    pub fn serve(&mut self, dice: &mut Dice, request: &EncodedRequest) -> Exchange {
        let is_embedding = request.api == Api::Embeddings;
        let request: Value = serde_json::from_slice(&request.body).unwrap();
        let model = request["model"].as_str().unwrap();
        let texts: Vec<_> = match is_embedding {
            true => request["input"].as_array().unwrap().iter().collect(),
            false => request["messages"].as_array().unwrap().iter().map(|message| &message["content"]).collect(),
        };
        let prompt: String = texts.iter().filter_map(|text| text.as_str()).collect();
        // Up to a token for every byte, and the whole of the limit.
        let (input, mut output) = ((prompt.len() as u64).div_ceil(dice.pick(&[1, 4])), 0);
        self.answers += 1;
        let mut body = if is_embedding {
            let vector =
                |(index, text): (usize, &&Value)| json!({"index": index, "embedding": [1, text.to_string().len()]});
            json!({"model": model, "data": texts.iter().enumerate().map(vector).collect::<Vec<_>>()})
        } else {
            let limit = request["max_tokens"].as_u64().or(request["max_completion_tokens"].as_u64()).unwrap();
            output = dice.pick(&[10, limit]);
            let content = match model {
                "writer" if prompt.contains("RETRIEVE") => {
                    format!("{}: Answer {}", dice.pick(&["RETRIEVE", "FINISH"]), self.answers)
                }
                "writer" | "helper" => format!("Answer {}", self.answers),
                _ if prompt.starts_with("Compare") => {
                    json!({"verdict": dice.pick(&["first", "second", "tie"])}).to_string()
                }
                _ => json!({"verdict": dice.pick(&["good", "bad"])}).to_string(),
            };
            let mut message = json!({"content": content});
            if request["tools"].is_array() && !dice.one_in(3) {
                let call = |index| {
                    let function = json!({"name": dice.pick(&["look", "look", "echo", "unknown"]), "arguments": "{}"});
                    json!({"id": format!("call{index}"), "type": "function", "function": function})
                };
                message["tool_calls"] = (0..=self.answers % 3).map(call).collect();
            }
            json!({"model": model, "choices": [{"message": message, "finish_reason": "stop"}]})
        };
        let mut wire =
            ResponseMeta { status: Some(200), latency_ms: dice.pick(&[5, 300, 9000]), ..ResponseMeta::default() };
        let (mut billed, mut counted) = (true, true);

        let error = |message: &str| json!({"error": {"message": message}});
        let choice = |content: &str, finish: &str| json!([{"message": {"content": content}, "finish_reason": finish}]);
        match dice.one_in(self.faulty).then(|| dice.below(17)) {
            None => {}
            Some(fault @ 0..=6) => {
                wire.status = Some([429, 429, 500, 503, 400, 402, 502][fault as usize]);
                wire.headers.extend((fault == 0).then(|| ("retry-after".to_owned(), "20".to_owned())));
                (body, billed, counted) = (error("no"), fault == 6, false);
            }
            Some(7) => (wire.ending, wire.status, billed, counted) = (ResponseEnd::NotConnected, None, false, false),
            Some(8) => {
                (wire.ending, wire.status, counted) =
                    (dice.pick(&[ResponseEnd::TimedOut, ResponseEnd::Cut]), None, false)
            }
            Some(9) => counted = false,
            Some(10) => (body, counted) = (error("overloaded"), false),
            Some(11..=14) if is_embedding => body["data"] = json!([]),
            // Numbered, since two equal answers would make both orders of a pair one request.
            Some(11 | 12) => body["choices"] = choice(&format!("Hard to say {}", self.answers), "stop"),
            Some(13) => body["choices"] = choice("", dice.pick(&["stop", "length"])),
            Some(14) => body["choices"] = choice("", "content_filter"),
            Some(15) => body["model"] = dice.pick(&["another", model]).into(),
            Some(_) => output *= 3,
        }
        if counted {
            body["usage"] = json!({"prompt_tokens": input, "completion_tokens": output});
        }
        if billed {
            self.bill_nanos += input * 3_000 + output * 15_000;
        }
        let body = if wire.ending == ResponseEnd::Complete { body.to_string() } else { String::new() };
        Exchange { wire, body: body.into() }
    }
}
