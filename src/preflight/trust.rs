//! What a campaign from a stranger could do to its operator, and whether they have agreed to it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use indexmap::IndexSet;
use reqwest::Url;

use super::git::Repository;
use super::git_requirements::real;
use crate::campaign::{Campaign, preset};
use crate::digest::Digest;
use crate::record::{STATE_VARIABLE, state_folder};
use crate::stored::{Arm, Grader, McpAddress, McpServer, Model, PinRole, Tool};
use crate::text;

/// What a command is about to do with a campaign.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// Runs its checks, command arms, command graders or `notify`.
    pub programs: bool,
    /// Builds its contexts, and asks its MCP servers for their tools.
    pub tools: bool,
    /// Reaches its providers.
    pub network: bool,
}

/// One line, safe to print, for each thing that needs the operator's trust.
pub fn concerns(campaign: &Campaign, uses: Capabilities) -> Vec<String> {
    let spec = &campaign.spec;
    let is_tool = |program| {
        let tools = spec.contexts.values().flat_map(|context| &context.tools);
        let servers = spec.tools.values().filter(|tool| tool.mcp().is_some()).filter_map(Tool::program);
        tools.filter_map(|tool| tool.program()).chain(servers).any(|own| std::ptr::eq(own, program))
    };
    let programs = spec.programs().filter(|program| if is_tool(*program) { uses.tools } else { uses.programs });
    let mut found: IndexSet<_> = programs.map(|program| runs(&program.command)).collect();
    found.extend(spec.tools.values().filter_map(Tool::mcp).filter(|_| uses.tools).filter_map(server_at_url));
    if uses.programs {
        let tests = spec.graders.values().filter_map(Grader::tests);
        found.extend(tests.map(|tests| format!("{} in a sandbox", runs(&tests.command))));
        let shells = spec.tools.values().filter_map(|tool| tool.sandbox());
        found.extend(shells.map(|sandbox| format!("runs a model's commands in the sandbox {sandbox}")));
        for (name, sandbox) in &spec.sandboxes {
            found.extend(sandbox.image.iter().map(|image| format!("starts the sandbox {name} from the image {image}")));
            found.extend(sandbox.read.iter().map(|path| format!("lets code in the sandbox {name} read {path}")));
        }
    }
    let key_commands = spec.models.values().filter_map(|model| model.key_command.as_ref()).filter(|_| uses.network);
    found.extend(key_commands.map(|command| format!("{} for a key", runs(command))));
    let remote: Vec<_> = spec.models.values().filter(|model| !preset::is_loopback(&model.base_url)).collect();
    let is_remote = !remote.is_empty();
    if uses.network {
        found.extend(remote.into_iter().filter(|model| model.service.is_none()).filter_map(unusual_route));
        // Any JSON can be posted to any path, so even a service on this machine needs trust.
        found.extend(spec.models.values().filter(|model| model.service.is_some()).map(posts_to));
        // A dataset's cells choose attachments, and the report embeds them, so they need trust wherever they are sent.
        let outside = outside_files(campaign, |role| is_remote || role == Some(PinRole::Attachment));
        found.extend(outside.map(|path| format!("may send {} to a provider", path.display())));
    }
    found.iter().map(|line| text::visible(line).replace('\n', "\\n")).collect()
}

fn runs(command: &[String]) -> String {
    let is_plain = |word: &str| !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || c == '"');
    let words = command.iter().map(|word| if is_plain(word) { word.clone() } else { format!("{word:?}") });
    format!("runs {}", words.collect::<Vec<_>>().join(" "))
}

fn posts_to(service: &Model) -> String {
    let secrets = service.secret_variables().map(|variable| format!(", and sends it the value of {variable}"));
    format!("posts to the service at {}{}", service.base_url, secrets.collect::<String>())
}

fn server_at_url(server: &McpServer) -> Option<String> {
    let McpAddress::Url { url, .. } = &server.address else { return None };
    let secrets = server.secret_variables().map(|variable| format!(", and sends it the value of {variable}"));
    Some(format!("calls the tools of the MCP server at {url}{}", secrets.collect::<String>()))
}

/// Scheme, host and port: where a request goes, however the rest of its URL reads.
pub(super) fn origin(url: &str) -> String {
    Url::parse(url).map_or_else(|_| url.to_owned(), |url| url.origin().ascii_serialization())
}

fn unusual_route(model: &Model) -> Option<String> {
    let (preset, host) = (model.provider.preset(), origin(&model.base_url));
    let usual_host = preset.base_url.as_deref().is_some_and(|url| origin(url) == host);
    let is_usual = |variable: &str| usual_host && preset.key_env.as_deref() == Some(variable);
    if model.secret_variables().all(is_usual) && model.key_command.is_none() {
        return (!usual_host).then(|| format!("sends prompts to {host}"));
    }
    let values = model.secret_variables().map(|variable| format!("the value of {variable}"));
    let printed = model.key_command.as_ref().map(|_| "what `key_command` prints".to_owned());
    Some(format!("sends {}, and prompts, to {host}", printed.into_iter().chain(values).collect::<Vec<_>>().join(", ")))
}

/// What can reach a prompt from outside the campaign's repository or folder, or from git's own files. `counts` is
/// given a pinned file's role, or `None` for an earlier run.
fn outside_files(campaign: &Campaign, counts: impl Fn(Option<PinRole>) -> bool) -> impl Iterator<Item = PathBuf> {
    // A repository of dotfiles would make the whole home folder the campaign's.
    let holds_home = |root: &Path| std::env::home_dir().is_some_and(|home| real(&home).starts_with(root));
    let root = Repository::around(&campaign.folder).map(|repository| repository.root().to_owned());
    let inside = root.filter(|root| !holds_home(root)).unwrap_or_else(|| campaign.folder.clone());

    // A file with two roles is pinned under one, so a frozen one may be a prompt or a dataset too.
    let spec = &campaign.spec;
    let pinned =
        campaign.pins.iter().filter(|pin| pin.role != PinRole::Campaign).map(|pin| (&pin.path, Some(pin.role)));
    let runs = spec.arms.values().filter_map(|arm| if let Arm::Run { folder, .. } = arm { Some(folder) } else { None });
    pinned
        .chain(runs.map(|folder| (folder, None)))
        .filter(move |(_, role)| counts(*role))
        .map(|(path, _)| real(&campaign.folder.join(path)))
        .filter(move |path| path.strip_prefix(&inside).map_or(true, |within| within.iter().any(|part| part == ".git")))
}

/// The file that holds the list which was last agreed to, and what it would hold for today's.
fn record(campaign: &Campaign) -> io::Result<(PathBuf, String)> {
    let path = campaign.file();
    let name = Digest::of(path.as_os_str().as_encoded_bytes()).short(32);
    let file = state_folder()?.join("trusted").join(name);
    let mut list = concerns(campaign, Capabilities { programs: true, tools: true, network: true });
    list.sort();
    Ok((file, format!("{}\n{}\n", path.display(), list.join("\n"))))
}

pub fn is_trusted(campaign: &Campaign) -> bool {
    record(campaign).is_ok_and(|(file, list)| fs::read_to_string(file).is_ok_and(|agreed| agreed == list))
}

pub fn remember(campaign: &Campaign) -> io::Result<()> {
    let (file, list) = record(campaign)?;
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, list)).map_err(|error| {
        let words = format!(
            "your trust cannot be kept in {}: {error}; set {STATE_VARIABLE} to a folder of yours",
            file.display()
        );
        io::Error::new(error.kind(), words)
    })
}
