#!/usr/bin/env bash
# Installs and starts the real servers behind the opt-in tests. Each serves SmolLM2-135M-Instruct on loopback, on one thread.
#
#   tests/servers.sh install                 needs micromamba, python3 and npm; keeps whatever is there already
#   tests/servers.sh ollama [PORT]           these stay in the foreground
#   tests/servers.sh llama [PORT]
#   tests/servers.sh llama-tools [PORT]      with a template that can call tools
#   tests/servers.sh llama-vision [PORT]     serves SmolVLM from vlm.gguf and vlm-mmproj.gguf, which you supply
#   tests/servers.sh mcp-time | mcp-files FOLDER    the reference MCP servers, on standard input and output
#   tests/servers.sh litellm [PORT] [LLAMA_PORT]
#
# Everything is kept in $HOLDPOINT_SERVERS (default: target/servers). llama.cpp and LiteLLM want the key below.
set -euo pipefail

key=sk-local-test-0451
model=smollm2:135m
fixtures=$(cd "$(dirname "$0")/fixtures/servers" && pwd)
folder=${HOLDPOINT_SERVERS:-$(dirname "$0")/../target/servers}
mkdir -p "$folder"
cd "$folder"
ollama=(env "HOME=$PWD" OLLAMA_NO_CLOUD=1)

install() {
  [ -x ollama/bin/ollama ] || micromamba create -y -p ./ollama -c conda-forge 'ollama=0.24.0=cpu*'
  [ -x llama/bin/llama-server ] || micromamba create -y -p ./llama -c conda-forge 'llama.cpp=9222=cpu*'
  [ -x litellm/bin/litellm ] || { python3 -m venv litellm && litellm/bin/pip install 'litellm[proxy]==1.108.22'; }
  if [ ! -f smol/model.safetensors ]; then
    python3 -m venv hub && hub/bin/pip install huggingface_hub
    hub/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir smol --exclude 'onnx/*' --exclude 'runs/*'
  fi
  [ -x mcp/bin/mcp-server-time ] || { python3 -m venv mcp && mcp/bin/pip install mcp-server-time==2026.10.19; }
  [ -d npm/node_modules ] || npm install --prefix npm @modelcontextprotocol/server-filesystem@2026.8.31
  [ -e smol.gguf ] && [ -e tools.Modelfile ] || convert
}

# Ollama converts the weights, and llama.cpp loads the same file.
convert() {
  local port
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  local run=("${ollama[@]}" "OLLAMA_HOST=127.0.0.1:$port" ollama/bin/ollama)
  "${run[@]}" serve >convert.log 2>&1 &
  converter=$!
  trap 'kill $converter' EXIT
  for _ in {1..60}; do "${run[@]}" list >/dev/null 2>&1 && break || sleep 0.5; done
  printf 'FROM ./smol\nPARAMETER num_thread 1\nPARAMETER num_ctx 1024\n' >Modelfile
  "${run[@]}" create "$model" -f Modelfile
  ln -sf "$("${run[@]}" show "$model" --modelfile | sed -n 's/^FROM //p')" smol.gguf
  cp "$fixtures/tools.Modelfile" .
  "${run[@]}" create smol-tools -f tools.Modelfile
}

llama() {
  exec llama/bin/llama-server --host 127.0.0.1 --port "${1:-8080}" -t 1 -c 1024 -np 1 --api-key "$key" "${@:2}"
}

litellm() {
  cat >"litellm-$1.yaml" <<CONFIG
model_list:
  - model_name: smol
    litellm_params: {model: hosted_vllm/smol, api_base: "http://127.0.0.1:$2/v1", api_key: $key,
                     input_cost_per_token: 0.000001, output_cost_per_token: 0.000002}
general_settings: {master_key: $key}
CONFIG
  # These keep it from fetching or reporting anything.
  export LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_TELEMETRY_DISABLED=true LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True \
    LITELLM_LOCAL_BLOG_POSTS=True LITELLM_LOCAL_AUTOROUTER_PRESETS=True LITELLM_LOCAL_POLICY_TEMPLATES=True
  exec litellm/bin/litellm --config "litellm-$1.yaml" --host 127.0.0.1 --port "$1"
}

case ${1:-} in
  install) install ;;
  ollama) exec "${ollama[@]}" "OLLAMA_HOST=127.0.0.1:${2:-11434}" ollama/bin/ollama serve ;;
  llama) llama "${2:-}" -m smol.gguf --alias smol ;;
  llama-tools) llama "${2:-}" -m smol.gguf --alias smol --jinja --chat-template-file "$fixtures/tools.jinja" ;;
  llama-vision) llama "${2:-}" -m vlm.gguf --alias vlm --mmproj vlm-mmproj.gguf ;;
  mcp-time) exec mcp/bin/mcp-server-time --local-timezone UTC ;;
  mcp-files) exec npm/node_modules/.bin/mcp-server-filesystem "$2" ;;
  litellm) litellm "${2:-4000}" "${3:-8080}" ;;
  *) echo "usage: tests/servers.sh install | ollama [PORT] | llama[-tools|-vision] [PORT] | litellm [PORT] [LLAMA_PORT] | mcp-time | mcp-files FOLDER" >&2 && exit 2 ;;
esac
