//! The file and line of each row, as one number.

/// Each file, with the number at which its lines start.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    files: Vec<(u32, String)>,
    next: u32,
}

impl Origins {
    pub fn start_file(&mut self, name: &str) {
        self.files.push((self.next, name.to_owned()));
        self.next = self.next.saturating_add(1);
    }

    /// The number of a line of the latest file. Line 0 is the whole file. Returns `None` when the numbers run out.
    pub fn of_line(&mut self, line: u64) -> Option<u32> {
        let origin = self.files.last()?.0.checked_add(line.try_into().ok()?)?;
        self.next = self.next.max(origin.checked_add(1)?);
        Some(origin)
    }

    pub fn is_in_latest_file(&self, origin: u32) -> bool {
        self.files.last().is_some_and(|(start, _)| origin >= *start)
    }

    pub fn place(&self, origin: u32) -> (&str, Option<u64>) {
        let (start, file) = &self.files[self.files.partition_point(|(start, _)| *start <= origin) - 1];
        (file, (origin > *start).then(|| u64::from(origin - start)))
    }
}
