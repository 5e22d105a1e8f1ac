//! The aliases in a LiteLLM `config.yaml`. Only their routes and prices are read, never their keys.

use indexmap::{IndexMap, IndexSet};

use super::from_yaml::Field;
use super::key_path::{KeyPath, quoted, suggest};
use super::scalars::FilePath;
use crate::campaign::yaml::Node;
use crate::campaign::{files, preset};
use crate::exact::Exact;
use crate::money::Usd;
use crate::stored::{Gateway, GatewayAlias, PinRole, Provider};

/// An alias's entries in `model_list`: the gateway balances calls over them.
type Aliases = IndexMap<String, Vec<Node>>;

/// The config files read so far. `None` is one that could not be.
#[derive(Default)]
pub struct Gateways(IndexMap<String, Option<Aliases>>);

pub struct Alias {
    pub route: GatewayAlias,
    /// The highest input and output prices of its entries, if they all state theirs.
    pub price: Option<(Usd, Usd)>,
}

impl Gateways {
    pub fn alias(&mut self, config: &Field<FilePath>, id: &str, id_place: &KeyPath) -> Option<Alias> {
        let FilePath(path) = config.get()?;
        let aliases = self.0.entry(path.clone()).or_insert_with(|| read_config(path, config)).as_ref()?;
        let wildcard = || aliases.iter().find_map(|(name, entries)| Some((entries, fill_of(name, id)?)));
        let Some((entries, fill)) = aliases.get(id).map(|entries| (entries, "*")).or_else(wildcard) else {
            let cause = format!("{} has no alias {}", quoted(path), quoted(id));
            return id_place.fail(cause, suggest(id, aliases.keys().map(String::as_str)));
        };
        for param in ["n", "best_of", "service_tier"] {
            let mut values = entries.iter().filter_map(|entry| entry.get("litellm_params")?.get(param));
            if let Some(why) = values.find_map(|value| preset::voids_hold(Provider::Litellm, param, &value.to_json())) {
                let cause = format!("the alias {} sets `{param}`, which would void the hold: {why}", quoted(id));
                config.refuse(cause, "remove it from the gateway's config, or use another alias");
            }
        }
        let upstream = upstream(entries).iter().map(|model| model.replacen('*', fill, 1)).collect();
        let highest = |key| entries.iter().try_fold(Usd::ZERO, |most, entry| Some(most.max(per_million(entry, key)?)));
        let price = highest("input_cost_per_token").zip(highest("output_cost_per_token"));
        Some(Alias { route: GatewayAlias { config: path.clone(), upstream }, price })
    }

    pub fn into_listing(self) -> IndexMap<String, Gateway> {
        let routes = |aliases: Aliases| aliases.into_iter().map(|(name, entries)| (name, upstream(&entries))).collect();
        self.0.into_iter().filter_map(|(path, aliases)| Some((path, routes(aliases?)))).collect()
    }
}

/// What the `*` of a wildcard alias stands for in `id`.
fn fill_of<'a>(alias: &str, id: &'a str) -> Option<&'a str> {
    let (before, after) = alias.split_once('*')?;
    id.strip_prefix(before)?.strip_suffix(after)
}

fn upstream(entries: &[Node]) -> Vec<String> {
    let models: IndexSet<_> =
        entries.iter().filter_map(|entry| entry.get("litellm_params")?.get("model")?.text()).collect();
    models.into_iter().map(str::to_owned).collect()
}

fn per_million(entry: &Node, key: &str) -> Option<Usd> {
    let per_token = ["litellm_params", "model_info"].iter().find_map(|part| entry.get(part)?.get(key)?.text())?;
    Usd::from_exact(&Exact(per_token.parse::<Exact>().ok()?.0 * Exact::integer(1_000_000).0))
}

fn read_config(path: &str, place: &KeyPath) -> Option<Aliases> {
    let main = read_yaml(path, place)?;
    let included = main.get("include").and_then(Node::list).unwrap_or_default().iter().filter_map(Node::text);
    let included = included.map(|name| read_yaml(&files::beside(path, name), place));
    let mut aliases = Aliases::new();
    for config in std::iter::once(Some(main.clone())).chain(included) {
        for entry in config?.get("model_list").and_then(Node::list).unwrap_or_default() {
            if let Some(name) = entry.get("model_name").and_then(Node::text) {
                aliases.entry(name.to_owned()).or_default().push(entry.clone());
            }
        }
    }
    if aliases.is_empty() {
        return place.fail(format!("{} has no `model_list` of aliases", quoted(path)), "name a LiteLLM config.yaml");
    }
    Some(aliases)
}

fn read_yaml(path: &str, place: &KeyPath) -> Option<Node> {
    let read = place.files().text(path, PinRole::Gateway);
    let mut problems = Vec::new();
    let parsed = Node::parse(&place.readable(path, read)?, &place.loading.source.beside(path), &mut problems);
    let root = parsed.map_err(|problem| problems.push(problem)).ok();
    problems.into_iter().for_each(|problem| place.report(problem));
    root
}
