holdpoint: 1
id: locomo
title: "LoCoMo: 200 questions about very long conversations"
budget: {cap_usd: 5}

notes:
  Data: >-
    The ten released conversations of LoCoMo, by Maharana et al., "Evaluating Very Long-Term Conversational Memory of
    LLM Agents" (2024). CC BY-NC 4.0, so not for commercial use.
  Differences from the authors' protocol: >-
    This leaves out the adversarial questions (category 5), and draws 200 of the other 1,540, 20 from each conversation;
    remove "n" for all. Each is asked with its whole conversation, in a prompt of its own. The authors' F1 stems words,
    splits the answers of category 1 at commas and cuts those of category 3 at a semicolon. This one does none of that.

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 256, params: {temperature: 0}}
  # The model needs a context of 32,768 tokens or more. For Ollama, set OLLAMA_CONTEXT_LENGTH before it starts.

datasets:
  questions:
    file: https://raw.githubusercontent.com/snap-research/locomo/3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json
    sha256: "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4"
    within: qa
    where: item.category != 5
    group: category
    cluster: sample_id
    select: {n: 200, seed: 1, balance: sample_id}

arms:
  whole-conversation:
    model: candidate
    prompt: |-
      {% for name, turns in item.conversation | items if name ~ "_date_time" in item.conversation -%}
      ## {{ item.conversation[name ~ "_date_time"] }}
      {% for turn in turns -%}
      {{ turn.speaker }}: {{ turn.text }}{% if turn.blip_caption is defined %} [Picture: {{ turn.blip_caption }}]{% endif %}
      {% endfor %}
      {% endfor -%}
      Answer from the conversation above, in a few words. Give a time as a date, and not as "yesterday" or "last week".
      {{ item.question }}

graders:
  f1: {check: f1, value: "{{ item.answer }}", threshold: none}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: questions, first: 5, arms: [whole-conversation], graders: [f1]}
  - {id: main, dataset: questions, arms: [whole-conversation], graders: [f1]}
