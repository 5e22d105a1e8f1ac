# One prompt, without and with the full context, before anything wider is paid for.
# The prompts, catalogue and tool results are synthetic and model-written. Check the price.
holdpoint: 1
id: harness-smoke
title: Does the model answer, without and with the full context?
budget: {cap_usd: 1.20}
notes:
  Claims: This shows that the harness works, and nothing about quality.
  Data: Synthetic and model-written, about a made-up library that lends things.

models:
  kimi:
    provider: ollama-cloud
    id: kimi-k3
    price: {input: 3, output: 15}
    max_tokens: 1500
    params: {temperature: 0}
    retries: 0

datasets:
  prompts: {file: prompts.csv, select: {seed: 1}}

contexts:
  full:
    query: "{{ item.prompt }}"
    rules:
      - {name: money, pattern: "deposit|fee|owe", note: "Amounts are in euros. Staff cannot waive them."}
      - {name: time, pattern: "loan|late|notice|pickup", note: "Days on which the library is shut count too."}
    documents: {files: catalogue.md, top_k: 8}
    # Results on file. To run a tool, write `command: [./stock]` in place of `column`.
    tools: [{name: stock, column: stock}]

arms:
  without: &desk
    model: kimi
    system: You staff the help desk of a library that lends things.
    prompt: "{{ item.prompt }}"
  with: {<<: *desk, prompt: "{{ context.full }}\n\n{{ item.prompt }}"}

graders:
  non-empty: {check: regex, value: '\S'}
  match: {check: keywords, value: "{{ item.reference }}"}

hypotheses:
  answers-without: {mean: without, by: non-empty, pass: ">= 1", missing: lowest}
  answers-with: {mean: with, by: non-empty, pass: ">= 1", missing: lowest}

phases:
  - id: smoke
    dataset: prompts
    first: 1
    arms: [without, with]
    graders: [non-empty]
    hypotheses: [answers-without, answers-with]
    budget: {cap_usd: 0.10, attempts: 2}
  # Its checklist compares every hash again. After a smoke that did not pass, only a recorded override opens it.
  - {id: wider, dataset: prompts, arms: [without, with], graders: [match]}
