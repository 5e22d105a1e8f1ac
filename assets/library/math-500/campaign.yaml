holdpoint: 1
id: math-500
title: "MATH-500: 500 competition problems in mathematics"
budget: {cap_usd: 5}

notes:
  Data: >-
    Problems of MATH, by Hendrycks et al., "Measuring Mathematical Problem Solving With the MATH Dataset" (2021), as
    chosen by Lightman et al., "Let's Verify Step by Step" (2023). MIT licence.
  Differences from the authors' protocol: >-
    This takes one zero-shot answer to a prompt of its own, where Lightman et al. pick the best of many with a reward
    model. Answers are compared by the math check, which accepts an equal answer that is not simplified, and not by
    their grader.

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 2048, params: {temperature: 0}}

datasets:
  test:
    file: https://media.githubusercontent.com/media/openai/prm800k/7ecc794703b2877f63226f2477a49b34f9b25163/prm800k/math_splits/test.jsonl
    sha256: "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132"
    id: unique_id
    select: {seed: 1}
    group: subject

arms:
  zero-shot:
    model: candidate
    prompt: |-
      {{ item.problem }}

      Show your working, then write the result once, inside \boxed{}.

graders:
  correct: {check: math, value: "{{ item.answer }}"}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: test, first: 5, arms: [zero-shot], graders: [correct]}
  - {id: main, dataset: test, arms: [zero-shot], graders: [correct]}
