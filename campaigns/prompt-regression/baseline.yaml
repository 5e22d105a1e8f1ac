# Records the answers that campaign.yaml compares with. Run it once a week, with --new.
holdpoint: 1
id: baseline
title: This week's answers
budget: {cap_usd: 1}

models:
  assistant:
    provider: openrouter
    id: qwen/qwen3.6-35b-a3b
    family: qwen
    price: {input: 0.2, output: 0.8}
    max_tokens: 4096
    simulate: {quality: 95%}

datasets:
  chats: {file: chats.jsonl, id: [chat, turn]}

arms:
  assistant: {model: assistant, system: {file: prompts/baseline.md}, messages: messages}

phases:
  - {id: record, gate: none, dataset: chats, arms: [assistant]}
