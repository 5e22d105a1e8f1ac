holdpoint: 1
id: squad
title: "SQuAD 1.1: 1,000 questions about passages of Wikipedia"
budget: {cap_usd: 5}

notes:
  Data: >-
    The development set of SQuAD 1.1, by Rajpurkar et al., "SQuAD: 100,000+ Questions for Machine Comprehension of Text"
    (2016). CC BY-SA 4.0.
  Differences from the authors' protocol: >-
    This draws 1,000 of the 10,570 questions; remove "n" for all. The model writes its answer and does not point at a
    span. F1 is the best over the reference answers, as theirs is, but a number such as 3.14 stays whole. "all-words" is
    an F1 of 1, which unlike their exact match ignores the order of words.

models:
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 256, params: {temperature: 0}}

datasets:
  dev:
    file: https://raw.githubusercontent.com/rajpurkar/SQuAD-explorer/eee5fdbf62f8613a7812b03419e6b29617b74fd1/dataset/dev-v1.1.json
    sha256: "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"
    within: data.paragraphs.qas
    cluster: title
    select: {n: 1000, seed: 1}

arms:
  zero-shot:
    model: candidate
    prompt: |-
      {{ item.context }}

      {{ item.question }}
      Reply with the shortest phrase of the passage that answers this, and nothing else.

graders:
  f1: {check: f1, value: &answers "{{ item.answers | map(attribute='text') | list }}", threshold: none}
  all-words: {check: f1, value: *answers, threshold: 1}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: dev, first: 5, arms: [zero-shot], graders: [f1, all-words]}
  - {id: main, dataset: dev, arms: [zero-shot], graders: [f1, all-words]}
