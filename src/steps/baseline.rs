//! The answers that an arm takes from an earlier run, each good only for the item that it was given to.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::Value;

use crate::campaign::{Item, Spool, SpoolSlot, SpoolWriter, Template, Vars};
use crate::chat::Answer;
use crate::digest::{Digest, Hasher};
use crate::stored::{Arm, Context, ContextToolOutput, Corpus, ItemId, ModelArm, Spec};
use crate::text::same_name;

pub struct Baseline {
    /// Each with the row that its item had then.
    answers: Spool,
    slots: HashMap<(ItemId, u32), SpoolSlot>,
    shown: Shown,
    pub(super) sha256: Digest,
}

pub struct EarlierAnswer {
    pub item: ItemId,
    pub repeat: u32,
    pub row: Vec<u8>,
    pub answer: Arc<Answer>,
}

/// What the earlier arm was shown of an item.
enum Shown {
    /// What these templates make of it, and these columns.
    Parts(Vec<Template>, Vec<String>),
    /// A program is given every column.
    Row,
    /// The answer was made elsewhere, so any column that both rows have may have been shown, but for the answer's own.
    Unknown { answer: Option<String> },
}

impl Shown {
    fn to(arm: &Arm, spec: &Spec) -> Self {
        match arm {
            Arm::Model(arm) => Self::to_model(arm, spec).unwrap_or(Self::Row),
            Arm::Command(_) => Self::Row,
            Arm::Column(column) => Self::Unknown { answer: Some(column.clone()) },
            Arm::Run { .. } => Self::Unknown { answer: None },
        }
    }

    /// `None` if the arm may have been shown the whole row.
    fn to_model(arm: &ModelArm, spec: &Spec) -> Option<Self> {
        let ModelArm {
            model: _,
            last_turn: _,
            body: None,
            system,
            messages,
            prompt,
            attach,
            agent,
            tools: None,
            steps: _,
            turns,
            user: None,
        } = arm
        else {
            return None;
        };
        let mut columns: Vec<_> =
            messages.iter().chain(turns).chain(agent.as_ref().map(|agent| &agent.corpus)).cloned().collect();
        let mut templates = Vec::new();
        for source in system.iter().chain(prompt).chain(attach) {
            let template = Template::compile(source).ok()?;
            let names = template.names();
            let mut contexts = names.iter().filter(|name| name.split('.').next() == Some("context")).peekable();
            if contexts.peek().is_none() {
                templates.push(template);
                continue;
            }
            // Contexts cannot be built again, so what went into them is compared instead.
            let is_used =
                |own: &str| contexts.clone().any(|name| name.split('.').nth(1).is_none_or(|used| used == own));
            for (_, Context { query, documents, tools, .. }) in spec.contexts.iter().filter(|(own, _)| is_used(own)) {
                templates.push(Template::compile(query).ok()?);
                if let Some(Corpus::Column(column)) = documents.as_ref().map(|documents| &documents.corpus) {
                    columns.push(column.clone());
                }
                for tool in tools {
                    let ContextToolOutput::Column(column) = &tool.output else { return None };
                    columns.push(column.clone());
                }
            }
            for name in names.iter().filter(|name| name.split('.').next() == Some("item")) {
                columns.push(name.split('.').nth(1)?.to_owned());
            }
        }
        Some(Self::Parts(templates, columns))
    }

    fn is_same(&self, then: &Item, now: &Item) -> bool {
        match self {
            Self::Parts(templates, columns) => {
                let render = |template: &Template, item| template.render(&Vars::new(item)).ok();
                templates.iter().all(|template| render(template, then) == render(template, now))
                    && columns.iter().all(|column| then.text(column) == now.text(column))
            }
            Self::Row => then.json().keys().all(|column| then.text(column) == now.text(column)),
            Self::Unknown { answer } => {
                let is_answer = |column: &str| answer.as_ref().is_some_and(|answer| same_name(answer, column));
                let mut shared = then.json().keys().filter(|column| !is_answer(column) && now.get(column).is_some());
                shared.all(|column| then.text(column) == now.text(column))
            }
        }
    }
}

impl Baseline {
    /// `arm` and `spec` are the earlier run's, and the answers come in an order that is the same every time.
    pub fn collect(
        arm: &Arm,
        spec: &Spec,
        answers: impl Iterator<Item = io::Result<EarlierAnswer>>,
    ) -> io::Result<Self> {
        let (mut spool, mut slots, mut hasher) = (SpoolWriter::new()?, HashMap::new(), Hasher::default());
        for answer in answers {
            let EarlierAnswer { item, repeat, row, answer } = answer?;
            hasher.field(&*item).field(&answer.text).write_all(&repeat.to_be_bytes())?;
            let json = serde_json::to_string(&answer)?;
            if answer.has_details() {
                hasher.field(&json);
            }
            slots.insert((item, repeat), spool.push(&json, &serde_json::from_slice::<Value>(&row)?, 0)?);
        }
        Ok(Self { answers: spool.finish(false)?, slots, shown: Shown::to(arm, spec), sha256: hasher.finish() })
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// `None` unless the earlier run answered this id, for an item that was the same in all that its arm was shown.
    pub(super) fn answer(&self, id: &ItemId, repeat: u32, item: &Item) -> io::Result<Option<Answer>> {
        let Some(slot) = self.slots.get(&(id.clone(), repeat)) else { return Ok(None) };
        let (json, row) = self.answers.record(*slot)?;
        if !self.shown.is_same(&Item::from_row(&row)?, item) {
            return Ok(None);
        }
        Ok(Some(serde_json::from_str(&serde_json::from_slice::<String>(&json)?)?))
    }
}
