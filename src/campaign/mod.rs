//! The campaign file: loading, validation, datasets, templates and the lock.

mod changes;
mod dataset;
mod files;
mod imports;
mod load;
mod lock;
mod names;
mod outline;
mod plan;
pub mod preset;
mod problem;
mod registration;
mod sensitivity;
pub mod signature;
mod spec;
mod template;
mod walk;
mod yaml;

pub use self::plan::*;
pub use self::{
    changes::*, dataset::*, files::read_text, load::Campaign, lock::*, names::*, problem::*, registration::*,
    sensitivity::*, spec::*, template::*,
};
