//! Which files an export holds.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use indexmap::IndexMap;

use super::document::markdown;
use super::file_name::file_name;
use super::findings::Findings;
use super::hashed_file::HashedFile;
use super::table_files;
use super::{
    ExportError, Records, Run, Written, calls, custom, inputs, json_document, junit, junit_items, memo, page, ping,
    receipt, results, sections, summary,
};
use crate::digest::Digest;
use crate::journal::{Reader, RunState};

/// Each holds the files of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExportSet {
    /// What is written whenever a run stops or a phase ends.
    Automatic,
    Full,
    FullWithJunit,
    FullWithJunitItems,
}

const RESULTS_CSV: &str = "results.csv";
const RESULTS_PARQUET: &str = "results.parquet";
const CALLS: &str = "calls.jsonl";
const TRANSCRIPTS: &str = "transcripts.jsonl";
const JUNIT: &str = "junit.xml";
const JUNIT_ITEMS: &str = "junit-items.xml";
/// Threads beside the caller's. More would only queue for the disk.
const MOST_HELPERS: usize = 3;

impl ExportSet {
    /// The least extent that holds a file or folder.
    pub(super) fn of(name: &str) -> Self {
        match name.split('/').next() {
            Some(JUNIT_ITEMS) => Self::FullWithJunitItems,
            Some(JUNIT) => Self::FullWithJunit,
            Some(RESULTS_CSV | RESULTS_PARQUET | CALLS | TRANSCRIPTS | "prompts" | "inputs") => Self::Full,
            _ => Self::Automatic,
        }
    }

    pub(super) fn found_in(folder: &Path) -> Self {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| Self::of(&entry.file_name().to_string_lossy())).max().unwrap_or(Self::Automatic)
    }
}

type Open<'a> = &'a (dyn Fn(&str) -> Result<Box<dyn Write>, ExportError> + Sync);

/// A file that grows with the run and needs no analysis, so that any thread can write it.
type Listing = (String, Box<dyn Fn(&Records, &mut dyn Write) -> Written + Sync>);

/// Writes each file to what `open` gives for its name, and gives the names. The receipt comes last.
pub(super) fn render(
    state: &RunState,
    reader: &Reader,
    extent: ExportSet,
    program: &str,
    open: Open,
) -> Result<Vec<String>, ExportError> {
    let (listings, next, folder) = (listings(state, extent), AtomicUsize::new(0), reader.folder());
    let take_listings = |reader: &Reader| -> Result<Files, ExportError> {
        let mut files = Files::new(open);
        while let Some((name, write)) = listings.get(next.fetch_add(1, Ordering::Relaxed)) {
            reader.in_one_snapshot(|| files.add(name, |out| write(&Records { state, reader }, out)))?;
        }
        Ok(files)
    };
    let spare_cores = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
    thread::scope(|scope| {
        let helpers = (0..spare_cores.min(MOST_HELPERS).min(listings.len()))
            .map(|_| scope.spawn(|| take_listings(&Reader::open(folder)?)));
        let helpers: Vec<_> = helpers.collect();
        let (findings, mut files) = (Findings::of(state), Files::new(open));
        let run = Run { state, reader, head: reader.tip(state)?, program, findings: &findings };
        reader.in_one_snapshot(|| accounts(&run, &mut files))?;

        let mut listed = take_listings(reader)?.written;
        for helper in helpers {
            listed.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?.written);
        }
        files.written.extend(listings.iter().map(|(name, _)| (name.clone(), listed[name])));
        let automatic = files.written.iter().filter_map(|(name, hash)| Some((name.clone(), (*hash)?))).collect();
        if extent >= ExportSet::FullWithJunit {
            files.text(JUNIT, &junit::text(&run))?;
        }
        files.add(receipt::FILE, |out| receipt::write(&run, &automatic, out))?;
        Ok(files.written.into_keys().collect())
    })
}

/// Writes the files that report the analysis.
fn accounts(run: &Run, files: &mut Files) -> Written {
    files.text("memo.md", &memo::of_run(run.findings, Some(run.head)))?;
    for phase in &run.findings.phases {
        files.text(
            &format!("memo-{}.md", file_name(&phase.result.id)),
            &memo::of_phase(run.findings, phase, run.head),
        )?;
    }
    let custom = custom::render(run, &mut |name, text| files.unlisted_text(name, text))?;
    if !files.written.contains_key(ping::FILE) {
        files.text(ping::FILE, &ping::text(run))?;
    }
    if let Some(index) = custom {
        files.add(custom::INDEX_FILE, |out| json_document(out, &index))?;
    }
    let report = sections::report(run)?;
    files.text("report.md", &(markdown::render(&sections::opening(run)) + "\n" + &markdown::render(&report)))?;
    files.add("report.html", |out| page::write(run, &report, out))?;
    files.add("summary.json", |out| summary::write(run, out))
}

fn listings(state: &RunState, extent: ExportSet) -> Vec<Listing> {
    let mut listings: Vec<Listing> = vec![("results.jsonl".to_owned(), Box::new(results::jsonl))];
    if extent >= ExportSet::Full {
        listings.push((CALLS.to_owned(), Box::new(calls::jsonl)));
        listings.push((RESULTS_CSV.to_owned(), Box::new(table_files::csv)));
        listings.push((RESULTS_PARQUET.to_owned(), Box::new(table_files::parquet)));
        listings.push((TRANSCRIPTS.to_owned(), Box::new(results::transcripts)));
        for (name, attempts) in calls::prompt_files(state) {
            listings.push((name, Box::new(move |run, out| calls::prompts(run, &attempts, out))));
        }
        for (name, input) in inputs::list(state) {
            listings.push((name, Box::new(move |run, out| inputs::write(run, &input, out))));
        }
    }
    if extent >= ExportSet::FullWithJunitItems {
        listings.push((JUNIT_ITEMS.to_owned(), Box::new(junit_items::write)));
    }
    listings
}

struct Files<'a> {
    open: Open<'a>,
    /// Only the files that the receipt lists are hashed.
    written: IndexMap<String, Option<Digest>>,
}

impl<'a> Files<'a> {
    fn new(open: Open<'a>) -> Self {
        Self { open, written: IndexMap::new() }
    }

    fn add(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> Written) -> Written {
        let mut file = (self.open)(name)?;
        let hash = if ExportSet::of(name) == ExportSet::Automatic {
            let mut file = HashedFile::new(file);
            buffered(&mut file, write)?;
            Some(file.finish()?)
        } else {
            buffered(&mut file, write)?;
            None
        };
        self.written.insert(name.to_owned(), hash);
        Ok(())
    }

    fn text(&mut self, name: &str, text: &str) -> Written {
        self.add(name, |out| Ok(out.write_all(text.as_bytes())?))
    }

    /// Writes a file that the receipt does not name.
    fn unlisted_text(&mut self, name: &str, text: &str) -> Written {
        (self.open)(name)?.write_all(text.as_bytes())?;
        self.written.insert(name.to_owned(), None);
        Ok(())
    }
}

fn buffered(file: &mut dyn Write, write: impl FnOnce(&mut dyn Write) -> Written) -> Written {
    let mut out = BufWriter::with_capacity(1 << 18, file);
    write(&mut out)?;
    Ok(out.flush()?)
}
