//! The files that a campaign puts in a sandbox's folder.

use indexmap::IndexMap;

use super::error::StepFault;
use crate::campaign::{Template, TemplateError, Vars};
use crate::stored::Sandbox;
use crate::text;

/// The templates of files' names and texts.
pub struct FileTemplates(Vec<[Template; 2]>);

impl FileTemplates {
    pub fn new(files: &IndexMap<String, String>) -> Result<Self, TemplateError> {
        let compiled = files.iter().map(|(name, text)| Ok([Template::compile(name)?, Template::compile(text)?]));
        compiled.collect::<Result<_, _>>().map(Self)
    }

    pub fn render(&self, vars: &Vars) -> Result<Vec<(String, String)>, StepFault> {
        let file = |[name, text]: &[Template; 2]| match name.render(vars)? {
            name if Sandbox::is_file_name(&name) => Ok((name, text.render(vars)?)),
            name => Err(StepFault::FileName(text::one_line(&name, 60))),
        };
        self.0.iter().map(file).collect()
    }
}
