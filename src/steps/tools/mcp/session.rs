//! One connection to a server: either handshake, the list of tools, and calls.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::http::HttpTransport;
use super::rpc::{McpError, VERSION_KEY, shown};
use super::stdio::StdioTransport;
use crate::campaign::{check_tool_name, check_tool_schema, tool_parameters};
use crate::chat::ToolDeclaration;
use crate::stored::{McpAddress, McpServer};
use crate::{secrets, text};

/// The last revision with `initialize`. A server may answer with an earlier one, whose tools work the same way.
const HANDSHAKE_VERSION: &str = "2025-11-25";
const STATELESS_VERSION: &str = "2026-07-28";
const MAX_PAGES: usize = 100;
const MAX_LIST_BYTES: usize = 8 << 20;

enum Transport {
    Stdio(StdioTransport),
    Http(Box<HttpTransport>),
}

pub struct Session {
    transport: Transport,
    timeout: Duration,
    is_stateless: bool,
    requests: AtomicU64,
    /// By the name that the model is given.
    tools: IndexMap<String, OfferedTool>,
}

struct OfferedTool {
    /// The server's name for it.
    own_name: String,
    declaration: ToolDeclaration,
    is_read_only: bool,
}

/// Starts or reaches the server, so the campaign must be trusted first.
pub async fn list_mcp_tools(server: &McpServer, folder: &Path) -> Result<Vec<ToolDeclaration>, McpError> {
    let tools: Vec<_> = Session::open(server, folder).await?.declarations().cloned().collect();
    for tool in &tools {
        check_tool_schema(&tool.parameters).map_err(|error| unusable_tool(&tool.name, error))?;
    }
    Ok(tools)
}

fn unusable_tool(name: &str, cause: impl std::fmt::Display) -> McpError {
    McpError::Unusable(format!("has a tool `{}` that cannot be offered: {cause}", shown(name)))
}

fn client_info() -> Value {
    json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")})
}

async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, McpError>>) -> Result<T, McpError> {
    tokio::time::timeout(timeout, work).await.unwrap_or(Err(McpError::TimedOut(timeout)))
}

impl Session {
    pub async fn open(server: &McpServer, folder: &Path) -> Result<Self, McpError> {
        let (transport, timeout) = match &server.address {
            McpAddress::Command(program) => {
                (Transport::Stdio(StdioTransport::start(program, folder)?), program.timeout)
            }
            McpAddress::Url { url, headers, timeout } => {
                (Transport::Http(HttpTransport::new(url, headers, folder)?.into()), *timeout)
            }
        };
        let mut session = Self { transport, timeout, is_stateless: false, requests: 0.into(), tools: IndexMap::new() };
        within(timeout, async move {
            session.shake_hands().await?;
            session.tools = offered(session.list().await?, &server.only)?;
            Ok(session)
        })
        .await
    }

    pub fn declarations(&self) -> impl Iterator<Item = &ToolDeclaration> {
        self.tools.values().map(|tool| &tool.declaration)
    }

    /// Whether a call of one of [`Self::declarations`] may leave state that ends with the session.
    pub fn may_remember(&self, name: &str) -> bool {
        let has_state = match &self.transport {
            Transport::Stdio(_) => true,
            Transport::Http(http) => http.has_session(),
        };
        has_state && !self.tools[name].is_read_only
    }

    /// `name` is that of one of [`Self::declarations`].
    pub async fn call(&self, name: &str, arguments: &Value) -> Result<Value, McpError> {
        let OfferedTool { own_name, declaration, .. } = &self.tools[name];
        let params = json!({"name": own_name, "arguments": secrets::redact_fields(arguments.clone())});
        within(self.timeout, self.request("tools/call", params, &declaration.parameters)).await
    }

    /// `initialize` goes first. A newer server refuses it at once, whereas an older one may ignore `server/discover`.
    async fn shake_hands(&mut self) -> Result<(), McpError> {
        let offer = json!({"protocolVersion": HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": client_info()});
        let agreed = match self.request("initialize", offer, &Value::Null).await {
            Err(refusal @ (McpError::Refused(_) | McpError::Status(_))) => return self.discover(refusal).await,
            agreed => agreed?,
        };
        let done = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        match &self.transport {
            Transport::Stdio(stdio) => stdio.notify(done),
            Transport::Http(http) => {
                http.set_version(agreed["protocolVersion"].as_str().unwrap_or(HANDSHAKE_VERSION));
                http.notify(&done).await?;
            }
        }
        Ok(())
    }

    async fn discover(&mut self, refusal: McpError) -> Result<(), McpError> {
        self.is_stateless = true;
        let found = self.request("server/discover", json!({}), &Value::Null).await.map_err(|_| refusal)?;
        match found["supportedVersions"].as_array() {
            Some(versions) if !versions.iter().any(|version| version == STATELESS_VERSION) => {
                let versions = shown(&found["supportedVersions"].to_string());
                Err(McpError::Unusable(format!("speaks only {versions}, and holdpoint up to {STATELESS_VERSION}")))
            }
            _ => Ok(()),
        }
    }

    async fn list(&self) -> Result<Vec<Value>, McpError> {
        let (mut tools, mut params, mut bytes) = (Vec::new(), json!({}), 0);
        for _ in 0..MAX_PAGES {
            let page = self.request("tools/list", params, &Value::Null).await?;
            bytes += page.to_string().len();
            if bytes > MAX_LIST_BYTES {
                return Err(McpError::Flooded);
            }
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned().map(secrets::redact_fields));
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(tools),
                Some(cursor) => params = json!({"cursor": cursor}),
            }
        }
        Err(McpError::Unusable(format!("lists its tools on more than {MAX_PAGES} pages")))
    }

    async fn request(&self, method: &str, mut params: Value, schema: &Value) -> Result<Value, McpError> {
        if self.is_stateless {
            params["_meta"] = json!({
                VERSION_KEY: STATELESS_VERSION,
                "io.modelcontextprotocol/clientInfo": client_info(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        let id = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        match &self.transport {
            Transport::Stdio(stdio) => stdio.request(message).await,
            Transport::Http(http) => http.request(&message, schema).await,
        }
    }
}

/// The tools that `only` names, or all of them. They are sorted, since a server's order may change with each start.
fn offered(listed: Vec<Value>, only: &[String]) -> Result<IndexMap<String, OfferedTool>, McpError> {
    let own_name = |tool: &Value| tool["name"].as_str().unwrap_or_default().to_owned();
    let names: Vec<_> = listed.iter().map(own_name).collect();
    if let Some(missing) = only.iter().find(|name| !names.contains(name)) {
        let known = shown(&names.join(", "));
        return Err(McpError::Unusable(format!("has no tool `{}`; it has {known}", text::one_line(missing, 80))));
    }
    let mut tools = IndexMap::new();
    for (tool, own_name) in listed.iter().zip(names).filter(|(_, name)| only.is_empty() || only.contains(name)) {
        // The protocol allows these in a name, and providers do not.
        let name = own_name.replace(['.', '/'], "_");
        check_tool_name(&name).map_err(|error| unusable_tool(&own_name, error))?;
        let parameters = tool_parameters(tool["inputSchema"].clone()).map_err(|error| unusable_tool(&name, error))?;
        let description = tool["description"].as_str().unwrap_or_default().to_owned();
        let declaration = ToolDeclaration { name: name.clone(), description, parameters };
        let is_read_only = tool["annotations"]["readOnlyHint"] == true;
        if let Some(twin) = tools.insert(name, OfferedTool { own_name, declaration, is_read_only }) {
            return Err(unusable_tool(&twin.declaration.name, "another has the same name"));
        }
    }
    tools.sort_keys();
    if tools.is_empty() { Err(McpError::Unusable("has no tools".into())) } else { Ok(tools) }
}
