holdpoint: 1
id: gsm8k
title: "GSM8K: 1,319 grade-school word problems"
budget: {cap_usd: 5}

notes:
  Data: >-
    The test split of GSM8K, by Cobbe et al., "Training Verifiers to Solve Math Word Problems" (2021). MIT licence.
  Differences from the authors' protocol: >-
    The authors fine-tuned their models and gave them a calculator. This is zero-shot, with a prompt of its own. The
    answer is compared as a number, where they compare the text after "####".

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 1024, params: {temperature: 0}}

datasets:
  test:
    file: https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/test.jsonl
    sha256: "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"
    select: {seed: 1}

arms:
  zero-shot:
    model: candidate
    prompt: |-
      {{ item.question }}

      Show your working, then end with a line of the form "Answer: NUMBER".

graders:
  correct: {check: number, value: "{{ item.answer.split('####')[-1].strip() }}"}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: test, first: 5, arms: [zero-shot], graders: [correct]}
  - {id: main, dataset: test, arms: [zero-shot], graders: [correct]}
