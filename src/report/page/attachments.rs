//! The attachments that the page shows with an item, read from the requests that sent them.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use crate::chat::{Media, MediaKind, Message};
use crate::journal::{JournalError, StepState};
use crate::provider;
use crate::report::Run;
use crate::report::units::ItemRow;
use crate::stored::Event;

/// The page embeds images until they add up to this.
const MOST_IMAGE_BYTES: u64 = 6 << 20;

#[derive(Serialize)]
pub struct AttachmentView {
    label: String,
    /// A data URL, for an image that is embedded.
    source: Option<String>,
}

#[derive(Default)]
pub struct AttachmentViewer {
    embedded_bytes: u64,
    pub has_left_out: bool,
}

impl AttachmentViewer {
    pub fn of_item(&mut self, run: &Run, item: &ItemRow) -> Result<Vec<AttachmentView>, JournalError> {
        let (mut views, mut read, mut shown) = (Vec::new(), HashSet::new(), HashSet::new());
        for unit in &item.units {
            let grades = unit.grades.iter().map(|(grading, grade)| (Some(grading.name), grade.cell));
            for (grader, cell) in [(None, unit.cell)].into_iter().chain(grades) {
                let sources = run.state.spec.attached_by(&unit.track.arm, grader);
                if sources.is_empty() || cell.last_attempt.is_none() || !read.insert(sources) {
                    continue;
                }
                for media in sent_media(run, cell)? {
                    if shown.insert(media.sha256) {
                        views.push(self.view(&media));
                    }
                }
            }
        }
        Ok(views)
    }

    fn view(&mut self, media: &Media) -> AttachmentView {
        let is_image = media.media_type.kind() == MediaKind::Image;
        let fits = self.embedded_bytes + media.bytes <= MOST_IMAGE_BYTES;
        self.has_left_out |= is_image && !fits;
        let source = (is_image && fits).then(|| {
            self.embedded_bytes += media.bytes;
            format!("data:{};base64,{}", media.media_type.mime(), STANDARD.encode(&media.data))
        });
        AttachmentView { label: media.to_string(), source }
    }
}

/// The media of the step's last request that has any. A simulated user's requests have none.
fn sent_media(run: &Run, cell: StepState) -> Result<Vec<Media>, JournalError> {
    for (_, attempt) in run.state.calls.chain(cell.last_attempt).take(2) {
        let (Event::Held(held), body) = run.reader.record(attempt.held)? else { continue };
        let messages = provider::read_request(held.api, &body).unwrap_or_default().messages;
        let media: Vec<_> = messages.iter().flat_map(Message::media).cloned().collect();
        if !media.is_empty() {
            return Ok(media);
        }
    }
    Ok(Vec::new())
}
