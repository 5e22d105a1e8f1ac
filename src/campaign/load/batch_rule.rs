//! Refusing a batch model where calls must be answered at once.

use super::from_yaml::Field;
use crate::stored::{ModelName, Spec};

pub fn refuse_batch<T>(model: &ModelName, spec: &Spec, field: &Field<T>, who: &str) {
    if spec.models.get(model).is_some_and(|model| model.batch) {
        let cause = format!("{who} waits for each reply, but `{model}` has `batch: true`");
        field.refuse(cause, "use a model entry without `batch`");
    }
}
