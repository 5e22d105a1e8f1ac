holdpoint: 1
id: bfcl-simple
title: "BFCL: 400 requests that each need one function call"
budget: {cap_usd: 5}

notes:
  Data: >-
    The simple Python category of the Berkeley Function Calling Leaderboard, version 4, by Patil et al. (2025). Apache
    2.0 licence.
  Differences from the authors' protocol: >-
    Functions are sent as the provider's own tools, with JSON Schema's types and "_" for a dot in a name. The authors'
    checker ignores spaces and some punctuation in text, and refuses a number of the wrong type. This one ignores only
    case, and takes 2.0 for 2.

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 512, params: {temperature: 0}}

datasets:
  questions:
    file: https://raw.githubusercontent.com/ShishirPatil/gorilla/6ea57973c7a6097fd7c5915698c54c17c5b1b6c8/berkeley-function-call-leaderboard/bfcl_eval/data/BFCL_v4_simple_python.json
    sha256: "82dd63ba502eb2520c6b5d1d9a5c4b590e03ff261565175561f6228a367d1991"
    join: answers
    select: {seed: 1}
  answers:
    file: https://raw.githubusercontent.com/ShishirPatil/gorilla/6ea57973c7a6097fd7c5915698c54c17c5b1b6c8/berkeley-function-call-leaderboard/bfcl_eval/data/possible_answer/BFCL_v4_simple_python.json
    sha256: "90cd5bc653690ee8e459b5b3f3fc9458606f7f3fcbf795bb51b7dc581f8c86dc"

arms:
  tools:
    model: candidate
    prompt: "{{ item.question[0][0].content }}"
    tools: {column: function}

graders:
  correct: {check: tool_calls, value: "{{ item.ground_truth }}", ignore_case: true}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: questions, first: 5, arms: [tools], graders: [correct]}
  - {id: main, dataset: questions, arms: [tools], graders: [correct]}
