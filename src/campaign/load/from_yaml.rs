//! How the file's mappings and lists are read. One declaration of a shape gives its reader and its JSON Schema.

use std::ops::Deref;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::key_path::check_name;
use super::key_path::{KeyPath, choices, nearest, quoted};
use crate::campaign::yaml::Node;

/// The most phases, and the most names in one section.
pub const MAX_DECLARED: usize = 1000;

pub trait FromYaml: Sized {
    /// `None` after reporting why.
    fn read(node: &Node, place: &KeyPath) -> Option<Self>;

    fn schema() -> Value;

    /// Whether the node is of this shape's general kind, to choose between two shapes.
    fn suits(node: &Node) -> bool {
        node.text().is_some()
    }
}

/// Refuses a node of the wrong kind.
pub fn expected<T>(node: &Node, place: &KeyPath, what: &str) -> Option<T> {
    let found = match node {
        node if node.list().is_some() => "a list",
        node if node.map().is_some() => "a mapping",
        node if node.is_null() => "empty",
        _ => "a single value",
    };
    place.fail(format!("this is {found}"), format!("write {what}"))
}

/// A key of a table: its place, and its value if that is written and well formed.
pub struct Field<T> {
    place: KeyPath,
    value: Option<T>,
    /// An unknown key looks like a slip for this one, and has been refused already.
    misspelt: bool,
}

impl<T> Deref for Field<T> {
    type Target = KeyPath;

    fn deref(&self) -> &KeyPath {
        &self.place
    }
}

impl<T> Field<T> {
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// The value as the type that a loaded campaign holds.
    pub fn value<U>(&self) -> Option<U>
    where
        T: Clone + Into<U>,
    {
        self.value.clone().map(Into::into)
    }

    pub fn require(&self, remedy: &str) -> Option<&T> {
        if !self.is_written() && !self.misspelt {
            self.refuse("this is missing", remedy);
        }
        self.get()
    }
}

impl Field<bool> {
    pub fn is_on(&self) -> bool {
        self.value == Some(true)
    }
}

impl<T> Field<Vec<T>> {
    pub fn items(&self) -> &[T] {
        self.value.as_deref().unwrap_or_default()
    }
}

impl<T> Field<Declared<T>> {
    /// Returns the entries that resolve. The errors of the others have been reported.
    pub fn resolve<N, U>(&self, mut resolve: impl FnMut(&str, &T) -> Option<U>) -> IndexMap<N, U>
    where
        N: for<'a> From<&'a str> + std::hash::Hash + Eq,
    {
        let entries = self.value.iter().flat_map(|declared| &declared.0);
        entries.filter_map(|(name, entry)| Some((N::from(name), resolve(name, entry)?))).collect()
    }
}

/// A mapping whose keys have been checked against those that its table knows.
pub struct Entries<'a> {
    entries: &'a IndexMap<String, Node>,
    place: &'a KeyPath,
    misspelt: Vec<&'static str>,
}

impl<'a> Entries<'a> {
    pub fn new(node: &'a Node, place: &'a KeyPath, known: &[&'static str]) -> Option<Self> {
        let choices = || choices(known.iter().copied());
        let entries =
            node.map().or_else(|| expected(node, place, &format!("a mapping with keys such as {}", choices())))?;
        let mut misspelt = Vec::new();
        for (key, value) in entries.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let unused = known.iter().copied().filter(|known| !entries.contains_key(*known));
            let near = nearest(key, unused);
            let remedy = match near {
                _ if key == "api_key" => "keep the key in the environment and name its variable in `key_env`".into(),
                Some(near) => format!("did you mean `{near}`?"),
                None if value.is_null() => {
                    "inside {…}, put a space after each colon and quote text with a comma".into()
                }
                None if known.contains(&"params") => format!("put it under `params` to send it, or use {}", choices()),
                None => format!("use {}", choices()),
            };
            place.key(key).refuse("there is no such key", remedy);
            misspelt.extend(near);
            if place.is_swamped() {
                return None;
            }
        }
        Some(Self { entries, place, misspelt })
    }

    /// A key with no value counts as absent.
    pub fn field<T: FromYaml>(&self, key: &str, required: Option<&str>) -> Field<T> {
        let place = self.place.key(key);
        let value = self.entries.get(key).filter(|node| !node.is_null()).and_then(|node| T::read(node, &place));
        let field = Field { place, value, misspelt: self.misspelt.contains(&key) };
        if let Some(remedy) = required {
            field.require(remedy);
        }
        field
    }
}

/// The schema of a table, from each key's name, description, schema and whether it is required.
pub fn table_schema(keys: Vec<(&str, &str, Value, bool)>) -> Value {
    let mut table = json!({"type": "object", "additionalProperties": false});
    let required: Vec<_> = keys.iter().filter(|key| key.3).map(|key| key.0).collect();
    if !required.is_empty() {
        table["required"] = json!(required);
    }
    for (name, description, mut schema, _) in keys {
        schema["description"] = json!(description.trim());
        table["properties"][name] = schema;
    }
    table
}

/// A field's name without the `r#` that a Rust keyword needs.
pub const fn key_name(field: &str) -> &str {
    if let [b'r', b'#', ..] = field.as_bytes() { field.split_at(2).1 } else { field }
}

/// Declares a mapping with fixed keys. A key followed by `= "remedy"` is required, and its comment is what an editor
/// shows for it.
macro_rules! table {
    (@remedy) => { None::<&str> };
    (@remedy $remedy:literal) => { Some($remedy) };
    ($(struct $name:ident { $($(#[doc = $doc:literal])+ $key:ident: $shape:ty $(= $remedy:literal)?,)+ })+) => {$(
        pub struct $name {
            #[allow(dead_code, reason = "only some tables have faults that belong to no one key")]
            pub place: $crate::campaign::load::key_path::KeyPath,
            $($(#[doc = $doc])+ pub $key: $crate::campaign::load::from_yaml::Field<$shape>,)+
        }

        impl $name {
            pub const KEYS: &[&str] = &[$($crate::campaign::load::from_yaml::key_name(stringify!($key))),+];
        }

        impl $crate::campaign::load::from_yaml::FromYaml for $name {
            fn read(node: &$crate::campaign::yaml::Node, place: &$crate::campaign::load::key_path::KeyPath) -> Option<Self> {
                let entries = $crate::campaign::load::from_yaml::Entries::new(node, place, Self::KEYS)?;
                Some(Self { place: place.clone(), $($key: entries.field($crate::campaign::load::from_yaml::key_name(stringify!($key)), table!(@remedy $($remedy)?)),)+ })
            }

            fn schema() -> serde_json::Value {
                $crate::campaign::load::from_yaml::table_schema(vec![$((
                    $crate::campaign::load::from_yaml::key_name(stringify!($key)),
                    concat!($($doc),+),
                    <$shape as $crate::campaign::load::from_yaml::FromYaml>::schema(),
                    table!(@remedy $($remedy)?).is_some(),
                )),+])
            }

            fn suits(node: &$crate::campaign::yaml::Node) -> bool {
                node.map().is_some()
            }
        }
    )+};
}
pub(super) use table;

impl<T: FromYaml> FromYaml for Vec<T> {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        let items = node.list().or_else(|| expected(node, place, "a list, such as [a, b]"))?;
        // Every item is read before one is found wanting, so that all their faults are reported.
        let read: Vec<_> =
            items.iter().enumerate().map(|(index, item)| T::read(item, &place.position(index))).collect();
        read.into_iter().collect()
    }

    fn schema() -> Value {
        json!({"type": "array", "items": T::schema()})
    }

    fn suits(node: &Node) -> bool {
        node.list().is_some()
    }
}

/// One value, or a list of them.
#[derive(Clone)]
pub struct Many<T>(pub Vec<T>);

impl<T: FromYaml> FromYaml for Many<T> {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        if node.list().is_some() { Vec::read(node, place) } else { T::read(node, place).map(|one| vec![one]) }.map(Self)
    }

    fn schema() -> Value {
        json!({"anyOf": [T::schema(), Vec::<T>::schema()]})
    }

    fn suits(node: &Node) -> bool {
        node.list().is_some() || T::suits(node)
    }
}

impl<T> Field<Many<T>> {
    pub fn items(&self) -> &[T] {
        self.value.as_ref().map_or(&[], |many| &many.0)
    }
}

/// The first shape where the node suits it, and otherwise the second.
pub enum Either<A, B> {
    First(A),
    Second(B),
}

impl<A, B: Clone> Field<Either<A, B>> {
    /// The field where only its second shape applies. The first is refused.
    pub fn second(&self, cause: &str, remedy: &str) -> Field<B> {
        let value = self.value.as_ref().and_then(|either| match either {
            Either::First(_) => self.fail(cause, remedy),
            Either::Second(value) => Some(value.clone()),
        });
        Field { place: self.place.clone(), value, misspelt: self.misspelt }
    }
}

impl<A: FromYaml, B: FromYaml> FromYaml for Either<A, B> {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        if A::suits(node) { A::read(node, place).map(Self::First) } else { B::read(node, place).map(Self::Second) }
    }

    fn schema() -> Value {
        json!({"anyOf": [A::schema(), B::schema()]})
    }
}

fn read_entries<T: FromYaml>(node: &Node, place: &KeyPath) -> Option<Vec<(String, Option<T>)>> {
    let entries = node.map().or_else(|| expected(node, place, "a mapping, with a name before each value"))?;
    Some(entries.iter().map(|(key, node)| (key.clone(), T::read(node, &place.key(key)))).collect())
}

/// A mapping whose keys are any text.
impl<T: FromYaml> FromYaml for IndexMap<String, T> {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        read_entries(node, place)?.into_iter().map(|(key, value)| Some((key, value?))).collect()
    }

    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": T::schema()})
    }

    fn suits(node: &Node) -> bool {
        node.map().is_some()
    }
}

/// A mapping that declares things by name. One that is faulty does not hide the others.
pub struct Declared<T>(pub IndexMap<String, T>);

impl<T: FromYaml> FromYaml for Declared<T> {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        if node.map().is_some_and(|entries| entries.len() > MAX_DECLARED) {
            return place.fail(format!("there are over {MAX_DECLARED} names here"), "split the campaign");
        }
        let entries = read_entries(node, place)?.into_iter().filter_map(|(name, value)| {
            check_name(&name, &place.key(&name));
            Some((name, value?))
        });
        Some(Self(entries.collect()))
    }

    fn schema() -> Value {
        IndexMap::<String, T>::schema()
    }
}

/// Refuses each name that repeats an earlier one, whatever its case and surrounding spaces if `loosely`.
pub fn refuse_repeats<'a>(names: impl IntoIterator<Item = &'a str>, loosely: bool, place: impl Fn(usize) -> KeyPath) {
    let mut seen = std::collections::HashSet::new();
    for (index, name) in names.into_iter().enumerate() {
        if !seen.insert(if loosely { name.trim().to_lowercase() } else { name.to_owned() }) {
            let case = if loosely { " (case does not tell two apart)" } else { "" };
            place(index).refuse(format!("{} is there twice{case}", quoted(name)), "remove or rename one");
        }
    }
}

impl<T: Deref<Target = str>> Field<Vec<T>> {
    /// The names in a list that must not repeat one.
    pub fn distinct(&self) -> Vec<T>
    where
        T: Clone,
    {
        refuse_repeats(self.items().iter().map(Deref::deref), false, |index| self.position(index));
        self.items().to_vec()
    }
}
