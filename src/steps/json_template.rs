//! JSON whose texts are templates. Values are put in after parsing, so no item can change the structure around them.

use serde_json::Value;

use crate::campaign::{Template, TemplateError, Vars};

pub enum JsonTemplate {
    Literal(Value),
    Text(Template),
    List(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl JsonTemplate {
    pub fn compile(value: &Value) -> Result<Self, TemplateError> {
        Ok(match value {
            Value::String(text) if !Template::is_literal(text) => Self::Text(Template::compile(text)?),
            Value::Array(values) => Self::List(values.iter().map(Self::compile).collect::<Result<_, _>>()?),
            Value::Object(fields) => {
                let fields = fields.iter().map(|(name, value)| Self::compile(value).map(|own| (name.clone(), own)));
                Self::Object(fields.collect::<Result<_, _>>()?)
            }
            literal => Self::Literal(literal.clone()),
        })
    }

    pub fn render(&self, vars: &Vars) -> Result<Value, TemplateError> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Text(template) => template.evaluate(vars),
            Self::List(values) => values.iter().map(|value| value.render(vars)).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(name, value)| value.render(vars).map(|value| (name.clone(), value))).collect()
            }
        }
    }
}
