//! JSON that borrows its content, so that a long prompt or an image is copied only into the request itself.

use std::borrow::Cow;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::chat::Media;

pub enum Json<'a> {
    Text(Cow<'a, str>),
    Value(Cow<'a, Value>),
    Raw(&'a RawValue),
    List(Vec<Json<'a>>),
    Object(Vec<(&'static str, Json<'a>)>),
    Base64(&'a Media),
    DataUrl(&'a Media),
}

macro_rules! object {
    ($($name:literal: $value:expr),* $(,)?) => { Json::Object(vec![$(($name, Json::from($value))),*]) };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// Adds a field to an object, if there is a value for it.
    pub fn with(mut self, name: &'static str, value: Option<impl Into<Json<'a>>>) -> Self {
        if let (Self::Object(fields), Some(value)) = (&mut self, value) {
            fields.push((name, value.into()));
        }
        self
    }

    pub fn to_raw(&self) -> Box<RawValue> {
        raw(self)
    }
}

pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("text and JSON values serialise into memory")
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => serializer.serialize_str(text),
            Self::Value(value) => value.serialize(serializer),
            Self::Raw(raw) => raw.serialize(serializer),
            Self::List(items) => serializer.collect_seq(items),
            Self::Object(fields) => serializer.collect_map(fields.iter().map(|(name, value)| (name, value))),
            Self::Base64(media) => serializer.collect_str(&Base64Display::new(&media.data, &STANDARD)),
            Self::DataUrl(media) => {
                let (mime, data) = (media.media_type.mime(), Base64Display::new(&media.data, &STANDARD));
                serializer.collect_str(&format_args!("data:{mime};base64,{data}"))
            }
        }
    }
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a String> for Json<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<Cow<'a, str>> for Json<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Value> for Json<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Value(Cow::Borrowed(value))
    }
}

impl From<Value> for Json<'_> {
    fn from(value: Value) -> Self {
        Self::Value(Cow::Owned(value))
    }
}

impl From<bool> for Json<'_> {
    fn from(value: bool) -> Self {
        Value::Bool(value).into()
    }
}

impl<'a> From<Vec<Json<'a>>> for Json<'a> {
    fn from(items: Vec<Json<'a>>) -> Self {
        Self::List(items)
    }
}
