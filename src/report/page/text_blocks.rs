//! The page's texts in blocks, each compressed apart, so that neither this program nor a browser needs them all at once.
//!
//! A block's size depends only on its number of units, so the page is the same on any number of threads.

use std::io::{self, Write};

use super::attachments::AttachmentViewer;
use super::compressed;
use super::details::{DetailReader, ItemSteps};
use super::selection::Selection;
use super::texts::{LONGEST_TEXT, Texts};
use crate::journal::{Reader, RunState};
use crate::report::{ExportError, Run};
use crate::text::{counted, grouped};

/// For all the texts of a page, before compression.
const MOST_BYTES: usize = 100_000_000;
const MOST_BLOCK_BYTES: usize = 2_000_000;
/// A block reads at most this many times its size, so that a run of many long texts does not wait for its page.
const MOST_READ_PER_BYTE: usize = 10;
/// Neighbouring units share segments of the journal, so a thread takes blocks of about this many at once.
const UNITS_PER_JOB: usize = 600;

#[derive(Clone, Copy)]
pub struct BlockPlan {
    units: usize,
    /// An item is in the block that the number of units before it, divided by this, names.
    pub block_units: usize,
}

impl BlockPlan {
    pub fn for_units(units: usize) -> Self {
        Self { units, block_units: (units / (MOST_BYTES / MOST_BLOCK_BYTES)).clamp(1, 500) }
    }

    fn bytes_for(self, units: usize) -> usize {
        (MOST_BYTES / self.units * units).min(4 * MOST_BLOCK_BYTES)
    }
}

struct Block<'a> {
    number: usize,
    items: Vec<ItemSteps<'a>>,
    /// The elements of the images that are first shown with these items.
    images: Vec<u8>,
}

#[derive(Default)]
struct LeftOut {
    shortened_texts: usize,
    items_without_texts: usize,
}

/// A block as an element of the page.
struct BlockElement(Vec<u8>, LeftOut);

impl Block<'_> {
    fn read(self, plan: BlockPlan, state: &RunState, reader: &Reader) -> Result<BlockElement, ExportError> {
        let bytes = plan.bytes_for(self.items.iter().map(|item| item.units.len()).sum());
        let mut source = DetailReader { state, reader, texts: Texts::within(bytes) };
        let (mut details, mut items_without_texts) = (Vec::new(), 0);
        for item in self.items {
            if source.texts.bytes_given < bytes * MOST_READ_PER_BYTE {
                details.push(source.item(item)?);
            } else {
                source.skip(&item);
                items_without_texts += 1;
            }
        }
        let mut element = self.images;
        let shortened_texts = compressed::write_element(&mut element, &format!("texts-{}", self.number), |out| {
            out.write_all(&serde_json::to_vec(&details).map_err(io::Error::from)?)?;
            source.texts.write(out)
        })?;
        Ok(BlockElement(element, LeftOut { shortened_texts, items_without_texts }))
    }
}

impl LeftOut {
    fn in_words(&self) -> Vec<String> {
        let (mut sentences, megabytes) = (Vec::new(), MOST_BYTES / 1_000_000);
        if self.shortened_texts + self.items_without_texts > 0 {
            let longest = grouped(LONGEST_TEXT as u64);
            sentences
                .push(format!("The page has room for {megabytes} MB of text, and {longest} bytes of any one text."));
        }
        if self.shortened_texts > 0 {
            sentences.push(format!(
                "It leaves out the middle of {}, marked […].",
                counted(self.shortened_texts as u64, "text")
            ));
        }
        if self.items_without_texts > 0 {
            sentences.push(format!(
                "It has the grades but not the texts of {}.",
                counted(self.items_without_texts as u64, "item")
            ));
        }
        if !sentences.is_empty() {
            sentences
                .push("Search reads only what is here. results.jsonl and transcripts.jsonl have it all.".to_owned());
        }
        sentences
    }
}

/// Writes every block and image. Gives sentences on what was left out.
pub fn write(
    run: &Run,
    selection: &Selection,
    plan: BlockPlan,
    out: &mut dyn Write,
) -> Result<Vec<String>, ExportError> {
    let state = run.state;
    let (mut attachments, mut left_out) = (AttachmentViewer::default(), LeftOut::default());
    let (mut items, mut units_before) = (selection.items(), 0);
    let mut next_job = || -> Result<Option<Vec<Block>>, ExportError> {
        let (mut blocks, end) = (Vec::new(), units_before + UNITS_PER_JOB);
        while units_before < end {
            let mut block = Block { number: units_before / plan.block_units, items: Vec::new(), images: Vec::new() };
            while units_before / plan.block_units == block.number
                && let Some(item) = items.next()
            {
                block.items.push(ItemSteps::of(&item, attachments.of_item(run, &item, &mut block.images)?));
                units_before += item.units.len();
            }
            if block.items.is_empty() {
                break;
            }
            blocks.push(block);
        }
        Ok((!blocks.is_empty()).then_some(blocks))
    };
    run.reader.read_in_parallel(
        std::iter::from_fn(|| next_job().transpose()),
        |reader, blocks| blocks.into_iter().map(|block| block.read(plan, state, reader)).collect(),
        |elements: Vec<BlockElement>| {
            for BlockElement(element, lost) in elements {
                out.write_all(&element)?;
                left_out.shortened_texts += lost.shortened_texts;
                left_out.items_without_texts += lost.items_without_texts;
            }
            Ok(())
        },
    )?;
    Ok(left_out.in_words().into_iter().chain(attachments.left_out()).collect())
}
