//! What an `attach` template gives for an item: paths, or the bytes themselves.

use std::io::{self, Read};
use std::path::Path;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use super::files;
use super::template::{Template, TemplateError, Vars};
use crate::chat::{BadMedia, Media};
use crate::text;

const MAX_FILE_MB: u64 = 20;
const MAX_ATTACHMENTS: usize = 500;
/// A longer text is taken for base64.
const LONGEST_PATH: usize = 1024;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub enum Attachment {
    /// A path from the campaign's folder, as pins spell it.
    File(String),
    Inline(Media),
}

#[derive(Debug, thiserror::Error)]
pub enum AttachmentError {
    #[error("`attach` cannot be rendered: {0}")]
    Template(#[from] TemplateError),
    #[error("`attach` gives {}, which is no path, data URL or {{bytes, path}}", text::one_line(.0, 60))]
    NotAnAttachment(String),
    #[error("`attach` gives the address {}, and what is there cannot be pinned", text::one_line(.0, 80))]
    Url(String),
    #[error("`attach` gives over {MAX_ATTACHMENTS} attachments")]
    TooMany,
    #[error("the bytes to attach are not base64")]
    NotBase64,
    #[error("the bytes in the cell cannot be attached: {0}")]
    BadBytes(BadMedia),
    #[error("`{}` cannot be attached: {}", text::one_line(.0, 200), files::explain(.1).0)]
    Unreadable(String, io::Error),
    #[error("`{}` cannot be attached: it is over the limit of {MAX_FILE_MB} MiB", text::one_line(.0, 200))]
    TooLarge(String),
    #[error("`{}` cannot be attached: {}", text::one_line(.0, 200), .1)]
    BadFile(String, BadMedia),
    #[error("`{}` has changed since it was pinned", text::one_line(.0, 200))]
    Changed(String),
}

impl AttachmentError {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Template(_) | Self::NotAnAttachment(_) => "correct that item, or the template",
            Self::Url(_) => "download the file, and give its path",
            Self::TooMany => "attach fewer",
            Self::Unreadable(..) => "correct the path, which starts from the campaign's folder",
            Self::TooLarge(_) => "make it smaller",
            Self::NotBase64 | Self::BadBytes(_) | Self::BadFile(..) => "replace or convert it, or remove the item",
            Self::Changed(_) => "put it back, or amend the run",
        }
    }
}

impl Attachment {
    /// An empty cell attaches nothing, since datasets often mix items with and without images.
    pub fn list(templates: &[Template], vars: &Vars) -> Result<Vec<Self>, AttachmentError> {
        let mut found = Vec::new();
        for template in templates {
            add(&template.evaluate(vars)?, &mut found)?;
        }
        Ok(found)
    }
}

fn add(value: &Value, found: &mut Vec<Attachment>) -> Result<(), AttachmentError> {
    let is_filled = |value: &&Value| !value.is_null() && *value != "";
    match value {
        _ if !is_filled(&value) => Ok(()),
        Value::Array(values) => values.iter().try_for_each(|value| add(value, found)),
        // This is how Parquet files hold an image or a sound.
        Value::Object(fields) if fields.contains_key("bytes") || fields.contains_key("path") => {
            match Some(&value["bytes"]).filter(is_filled) {
                Some(Value::String(encoded)) => push(Attachment::Inline(decoded(encoded)?), found),
                Some(_) => Err(AttachmentError::NotBase64),
                None => add(&value["path"], found),
            }
        }
        Value::String(text) => match text.trim() {
            "" => Ok(()),
            // A table's cell holds a list as JSON text.
            json if json.starts_with(['[', '{'])
                && let Ok(inner) = serde_json::from_str(json) =>
            {
                add(&inner, found)
            }
            text => push(of_text(text)?, found),
        },
        other => Err(AttachmentError::NotAnAttachment(other.to_string())),
    }
}

fn push(attachment: Attachment, found: &mut Vec<Attachment>) -> Result<(), AttachmentError> {
    found.push(attachment);
    if found.len() > MAX_ATTACHMENTS { Err(AttachmentError::TooMany) } else { Ok(()) }
}

fn of_text(text: &str) -> Result<Attachment, AttachmentError> {
    if let Some(url) = text.strip_prefix("data:") {
        let (_, encoded) = url.split_once(";base64,").ok_or(AttachmentError::NotBase64)?;
        return decoded(encoded).map(Attachment::Inline);
    }
    if text.starts_with("http://") || text.starts_with("https://") {
        return Err(AttachmentError::Url(text.to_owned()));
    }
    match decoded(text) {
        Ok(media) => Ok(Attachment::Inline(media)),
        Err(error) if text.len() > LONGEST_PATH => Err(error),
        Err(_) => Ok(Attachment::File(files::portable(text))),
    }
}

fn decoded(encoded: &str) -> Result<Media, AttachmentError> {
    let unwrapped: Vec<u8> = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let data = BASE64.decode(unwrapped).map_err(|_| AttachmentError::NotBase64)?;
    Media::read(data.into()).map_err(AttachmentError::BadBytes)
}

pub fn read_attachment(folder: &Path, path: &str) -> Result<Media, AttachmentError> {
    let (limit, mut data) = (MAX_FILE_MB << 20, Vec::new());
    let read = files::open(&folder.join(path)).and_then(|file| {
        data.reserve_exact(file.metadata()?.len().min(limit) as usize + 1);
        file.take(limit + 1).read_to_end(&mut data)
    });
    if read.map_err(|error| AttachmentError::Unreadable(path.to_owned(), error))? as u64 > limit {
        return Err(AttachmentError::TooLarge(path.to_owned()));
    }
    Media::read(data.into()).map_err(|why| AttachmentError::BadFile(path.to_owned(), why))
}
