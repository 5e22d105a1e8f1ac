//! Images, PDFs and audio.

use std::fmt;

use bytes::Bytes;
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
