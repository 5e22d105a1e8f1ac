//! Images, PDFs and audio.

use std::fmt;

use bytes::Bytes;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MediaType {
    #[serde(rename = "image/png")]
    Png,
    #[serde(rename = "image/jpeg")]
    Jpeg,
    #[serde(rename = "image/gif")]
    Gif,
    #[serde(rename = "image/webp")]
    Webp,
    #[serde(rename = "application/pdf")]
    Pdf,
    #[serde(rename = "audio/wav")]
    Wav,
    #[serde(rename = "audio/mpeg")]
    Mp3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum MediaKind {
    #[strum(serialize = "image")]
    Image,
    #[strum(serialize = "PDF")]
    Pdf,
    #[strum(serialize = "audio")]
    Audio,
}

impl MediaType {
    pub fn mime(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::Webp => "image/webp",
            Self::Pdf => "application/pdf",
            Self::Wav => "audio/wav",
            Self::Mp3 => "audio/mpeg",
        }
    }

    pub fn kind(self) -> MediaKind {
        match self {
            Self::Png | Self::Jpeg | Self::Gif | Self::Webp => MediaKind::Image,
            Self::Pdf => MediaKind::Pdf,
            Self::Wav | Self::Mp3 => MediaKind::Audio,
        }
    }
}

/// An attachment, identified by the hash of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Media {
    #[serde(rename = "type")]
    pub media_type: MediaType,
    pub sha256: Digest,
    pub bytes: u64,
    /// The width and height of an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pixels: Option<(u32, u32)>,
    /// Empty in a message that was read from its JSON.
    #[serde(skip)]
    pub data: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadMedia {
    #[error("it is not a PNG, JPEG, GIF or WebP image, a PDF, or WAV or MP3 audio")]
    UnknownType,
    #[error("this {0} is damaged or cut short")]
    Damaged(MediaKind),
}

impl Media {
    /// Tells the type from the bytes, never from a name. It checks the header and the end, and decodes no pixels.
    pub fn read(data: Bytes) -> Result<Self, BadMedia> {
        let media_type = type_of(&data).ok_or(BadMedia::UnknownType)?;
        let kind = media_type.kind();
        let size =
            imagesize::blob_size(&data).ok().filter(|size| kind == MediaKind::Image && size.width.min(size.height) > 0);
        let pixels = size.and_then(|size| size.width.try_into().ok().zip(size.height.try_into().ok()));
        if !is_whole(media_type, &data) || (kind == MediaKind::Image && pixels.is_none()) {
            return Err(BadMedia::Damaged(kind));
        }
        Ok(Self { media_type, sha256: Digest::of(&data), bytes: data.len() as u64, pixels, data })
    }
}

fn type_of(data: &[u8]) -> Option<MediaType> {
    Some(match data {
        [0x89, b'P', b'N', b'G', ..] => MediaType::Png,
        [0xff, 0xd8, 0xff, ..] => MediaType::Jpeg,
        [b'G', b'I', b'F', b'8', ..] => MediaType::Gif,
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => MediaType::Webp,
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => MediaType::Wav,
        [b'%', b'P', b'D', b'F', b'-', ..] => MediaType::Pdf,
        // A tag, or the header of a frame of layer III.
        [b'I', b'D', b'3', ..] | [0xff, 0xe2 | 0xe3 | 0xf2 | 0xf3 | 0xfa | 0xfb, ..] => MediaType::Mp3,
        _ => return None,
    })
}

fn is_whole(media_type: MediaType, data: &[u8]) -> bool {
    let has = |mark: &[u8]| memmem::rfind(data, mark).is_some();
    match media_type {
        MediaType::Png => has(b"IDAT") && has(b"IEND"),
        // A thumbnail has an end of its own, so look for one after the last scan.
        MediaType::Jpeg => memmem::find(data, b"\xff\xda").is_some_and(|_| {
            let [scan, end] = [b"\xff\xda", b"\xff\xd9"].map(|mark| memmem::rfind(data, mark));
            // A phone may add a video after the image, in which either mark can occur by chance.
            end > scan || has(b"ftyp")
        }),
        MediaType::Gif => has(b"\0;"),
        MediaType::Webp => u32::from_le_bytes([data[4], data[5], data[6], data[7]]) as usize <= data.len() - 8,
        MediaType::Pdf => has(b"%%EOF"),
        // Audio that is cut short still plays.
        MediaType::Wav => has(b"fmt ") && has(b"data"),
        MediaType::Mp3 => true,
    }
}

impl PartialEq for Media {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl Eq for Media {}

/// Such as `[image 640x480, 3fa9c1d2]`.
impl fmt::Display for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}", self.media_type.kind())?;
        if let Some((width, height)) = self.pixels {
            write!(f, " {width}x{height}")?;
        }
        write!(f, ", {}]", self.sha256.short(8))
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
