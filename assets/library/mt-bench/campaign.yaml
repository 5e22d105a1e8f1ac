holdpoint: 1
id: mt-bench
title: "MT-Bench: 80 conversations of two turns, scored by a judge"
budget: {cap_usd: 5}

notes:
  Data: >-
    The questions of MT-Bench, by Zheng et al., "Judging LLM-as-a-Judge with MT-Bench and Chatbot Arena" (2023). Apache
    2.0 licence.
  Differences from the authors' protocol: >-
    The authors' judge is GPT-4, which scores each turn in a call of its own and has reference answers for mathematics,
    reasoning and coding. Here the judge that you name scores both turns in one call, with a prompt of its own and no
    references. They also vary the temperature by category. So scores cannot be compared with published ones.

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 1024, params: {temperature: 0}}
  # Scores are only as good as the judge. Name the strongest that you can, with a context of 4,096 tokens or more.
  judge: {provider: ollama, id: gemma3, price: free, max_tokens: 512, params: {temperature: 0}}

datasets:
  questions:
    file: https://raw.githubusercontent.com/lm-sys/FastChat/0e6d3e4beaab66f4d3f93db72541a4abab8af28d/fastchat/llm_judge/data/mt_bench/question.jsonl
    sha256: "119565adbab82227089cefdb44c8d7e2cf04dc0a0ec233634c82e7d4e2a944f7"
    id: question_id
    select: {seed: 1}
    group: category

arms:
  chat: {model: candidate, turns: turns}

rubrics:
  quality:
    scale: [1, 10]
    dimensions:
      first_turn: The assistant's first reply
      second_turn: The assistant's second reply
    prompt: |-
      Score each of the assistant's two replies in this conversation. A 10 is correct and does all that the user asked.
      A 1 is of no use. Check any facts, sums and code yourself, and give no credit for length.

      <conversation>
      {{ transcript }}
      </conversation>

      {{ reply_format }}

graders:
  judge: {judge: judge, rubric: quality}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: questions, first: 5, arms: [chat], graders: [judge]}
  - {id: main, dataset: questions, arms: [chat], graders: [judge]}
