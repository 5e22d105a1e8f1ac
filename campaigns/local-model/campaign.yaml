# A whole study on one machine, with no key and no cost: a small model answers 24 questions and judges its own answers.
#
#   ollama pull smollm2:135m
#   holdpoint run campaign.yaml
#
# For another model, change `id`. For llama.cpp or vLLM, set `provider: compatible` and `base_url`.
holdpoint: 1
id: local-model
title: Can a small local model answer general-knowledge questions, and judge its answers?
budget: {cap_usd: 0.01, output_tokens: 10000}
notes:
  Data: The questions and references are synthetic and model-written.
  Claims: >-
    The verdict rests on a text match with the reference. The judge is the candidate itself, and a model this small
    judges poorly, so it decides nothing; the report shows how far it agrees with the match.

models:
  answerer: &smol
    provider: ollama
    id: smollm2:135m
    family: smollm
    price: free
    max_tokens: 48
    params: {temperature: 0, seed: 42}
    concurrency: 1 # Ollama serves one request at a time by default.
    stream: true
  judge: {<<: *smol, max_tokens: 128}

datasets:
  questions: {file: questions.jsonl, group: topic}

arms:
  plain: {model: answerer, system: Answer in one short sentence., prompt: "{{ item.question }}"}

rubrics:
  correctness:
    labels: {correct: 1, incorrect: 0}
    prompt: |-
      Question: {{ item.question }}
      Reference: {{ item.reference }}
      Answer: {{ answer }}

      Does the answer agree with the reference? Reply in JSON, with a short reason and a verdict.

graders:
  # The schema holds even a tiny model to a readable reply.
  judge: {judge: judge, rubric: correctness, json: schema}
  match: {check: contains, value: "{{ item.reference }}", ignore_case: true, rubric: correctness}

hypotheses:
  knows: {title: It gets at least half of these right, mean: plain, by: match, pass: ">= 50%"}

monitors:
  parse_rate: {warn: "< 95%", halt: "< 70%", after: 10}
  latency_p50: {warn: "> 20s"}

phases:
  - id: main
    gate: {name: RUN-LOCAL}
    dataset: questions
    arms: [plain]
    graders: [judge, match]
    hypotheses: [knows]
    max_missing: 15%
