//! The run's only truth: hash-chained events in SQLite, and their fold into [`RunState`].

mod batch;
mod calls;
mod checklist;
mod checkpoint;
mod event;
mod fold;
mod folder;
mod gate;
mod gauge;
mod grid;
mod history;
mod ledger;
mod narrate;
mod place;
mod reader;
mod registered;
mod replay;
mod reserve;
mod result;
mod schema;
mod spare;
mod state;
mod summary;
mod version;
mod writer;

pub use self::schema::{FORMAT, JournalError, Tip};
pub use self::version::{PROGRAM, Versions, is_earlier_release};
pub use self::{
    batch::*, calls::*, checklist::*, event::*, fold::*, folder::*, gate::*, gauge::*, grid::*, history::*, ledger::*,
    place::*, reader::*, registered::*, replay::*, reserve::*, result::*, spare::*, state::*, summary::*, writer::*,
};
