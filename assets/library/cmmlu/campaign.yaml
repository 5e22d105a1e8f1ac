holdpoint: 1
id: cmmlu
title: "CMMLU: five-shot multiple choice in Chinese, in six subjects"
budget: {cap_usd: 5}

notes:
  Data: >-
    CMMLU, by Li et al., "CMMLU: Measuring massive multitask language understanding in Chinese" (2023). CC BY-NC-SA 4.0,
    so not for commercial use.
  Differences from the authors' protocol: >-
    This has 6 of the 67 subjects, each as a phase, and gives no average over them. The five examples are the authors',
    but the prompt is its own. The letter is read from the reply, and not from the probabilities of tokens.

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 256, params: {temperature: 0}}

# For another subject, add its two files and a phase.
datasets:
  anatomy:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/test/anatomy.csv
    sha256: "b0488d7a394473ba9f3d6ba92a4a88f9c5b7738bc812b8aaea057218c9cf909c"
    options: &options {from: [A, B, C, D], answer: Answer}
    examples: {dataset: anatomy-dev, n: 5}
  anatomy-dev:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/dev/anatomy.csv
    sha256: "5e2d407357f3ad71d267d615ebdf0dba2ff720548cf504f87026c8e15990d82e"
    options: *options
  astronomy:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/test/astronomy.csv
    sha256: "e35a393d61a91860c1b120bba75824857aeab01c23d7ff9ed19505a11a949e39"
    options: *options
    examples: {dataset: astronomy-dev, n: 5}
  astronomy-dev:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/dev/astronomy.csv
    sha256: "9e06297324a977a33ac1e293fce080ee57184e5bca56b179492474ec80787612"
    options: *options
  computer_science:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/test/computer_science.csv
    sha256: "5a0ba2cf68147a330ac37a34cf4c68bd4590d9f5dd7e5ea5eee7b49fbe9ded6b"
    options: *options
    examples: {dataset: computer_science-dev, n: 5}
  computer_science-dev:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/dev/computer_science.csv
    sha256: "73d4e0b6280067ded704dbe3ff41c0e8e7d2c966479a000d828d9f5a15feedd0"
    options: *options
  economics:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/test/economics.csv
    sha256: "58509422d04afc4c0e3cc0fe7fac73f3e49066a4539252fe509d288672b3f25a"
    options: *options
    examples: {dataset: economics-dev, n: 5}
  economics-dev:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/dev/economics.csv
    sha256: "c684acb94918c969882a0d94724450f329bea27da835a29d3f26515f0d82af8c"
    options: *options
  logical:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/test/logical.csv
    sha256: "8c0434d1b536268e35b153646a8c478e5fed258cfaf91b3196f496097957bfde"
    options: *options
    examples: {dataset: logical-dev, n: 5}
  logical-dev:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/dev/logical.csv
    sha256: "d09aa9ccaa15b6d673e5c93a4a2bc26d5bb07b8004012f322c7f714f6afcf82f"
    options: *options
  world_history:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/test/world_history.csv
    sha256: "c90510266dde54e3878b6fa7b00d8c85285f75daed398e0c19353eb66e9e23f0"
    options: *options
    examples: {dataset: world_history-dev, n: 5}
  world_history-dev:
    file: https://raw.githubusercontent.com/haonan-li/CMMLU/d6e7b716d8ac694f38969a6c0407437d1fded799/data/dev/world_history.csv
    sha256: "1f9172bdf584bf9157e04c04d20887133331ae378fce5d9a2a6a7c3b403b66e5"
    options: *options

arms:
  five-shot:
    model: candidate
    system: Each question has one right option. Reply to the last question with that option's letter alone.
    prompt: |-
      {% for example in examples %}{{ example.question }}
      {{ example.options }}
      Answer: {{ example.letter }}

      {% endfor %}{{ item.question }}
      {{ item.options }}
      Answer:

graders:
  correct: {check: choice, value: "{{ item.letter }}", options: [A, B, C, D]}

phases:
  - {id: anatomy, dataset: anatomy, arms: [five-shot], graders: [correct]}
  - {id: astronomy, gate: none, dataset: astronomy, arms: [five-shot], graders: [correct]}
  - {id: computer_science, gate: none, dataset: computer_science, arms: [five-shot], graders: [correct]}
  - {id: economics, gate: none, dataset: economics, arms: [five-shot], graders: [correct]}
  - {id: logical, gate: none, dataset: logical, arms: [five-shot], graders: [correct]}
  - {id: world_history, gate: none, dataset: world_history, arms: [five-shot], graders: [correct]}
