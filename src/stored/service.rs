//! What a model that stands for an arm's `http` has in addition.

use serde::{Deserialize, Serialize};

use super::ModelName;

/// No declared model's name can end so.
const MODEL_SUFFIX: &str = "@http";

/// The user's own service, which takes and gives JSON of any shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    /// The dotted path of the answer in a reply. A number is a place in a list, from 0.
    pub answer: String,
}

impl Service {
    pub fn model_name(arm: &str) -> ModelName {
        format!("{arm}{MODEL_SUFFIX}").as_str().into()
    }

    /// The arm whose service has this model name, if it is a service's.
    pub fn arm_of(model: &str) -> Option<&str> {
        model.strip_suffix(MODEL_SUFFIX)
    }

    pub fn answer_in<'a>(&self, reply: &'a serde_json::Value) -> Option<&'a serde_json::Value> {
        self.answer.split('.').try_fold(reply, |value, key| match value.as_array() {
            Some(list) => list.get(key.parse::<usize>().ok()?),
            None => value.get(key),
        })
    }
}
