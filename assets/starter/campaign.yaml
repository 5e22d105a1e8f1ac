# yaml-language-server: $schema=campaign.schema.json
holdpoint: 1
id: starter
title: Does asking for working make answers more accurate?
budget: {cap_usd: 2, halt_usd: 1.50, try_usd: 1}

notes:
  Data: The questions are synthetic and model-written. Twelve can show only a very large lift.

models:
  # A local model through Ollama. For a hosted one, change `provider` and `id` and state its price in dollars per
  # million tokens, as {input: …, output: …}. `holdpoint models` lists ids and prices.
  candidate: {provider: ollama, id: llama3.2, price: free, max_tokens: 512, params: {temperature: 0}, family: llama}
  judge: {provider: ollama, id: gemma3, price: free, max_tokens: 256, params: {temperature: 0}, family: gemma}

datasets:
  questions: {file: questions.csv, group: topic, select: {seed: 1}}

arms:
  direct:
    model: candidate
    system: Reply with the answer alone.
    prompt: "{{ item.question }}"
  working:
    model: candidate
    system: Work through the problem, then give the answer on the last line.
    prompt: "{{ item.question }}"

rubrics:
  correctness:
    prompt: {file: prompts/judge.md}
    labels: {correct: 1, incorrect: 0}

graders:
  judge: {judge: judge, rubric: correctness}
  number: {check: number, value: "{{ item.reference }}"}

hypotheses:
  lift:
    title: Working is more accurate
    delta: [working, direct]
    by: judge
    # PASS also needs the 95% interval to be above 0, which takes five wins of twelve and no loss.
    # `holdpoint plan` says what more questions could show.
    pass: "> 0"

monitors:
  parse_rate: {warn: "< 95%", halt: "< 80%"}

phases:
  # What the smoke buys counts toward the main phase.
  - {id: smoke, dataset: questions, first: 2, arms: [direct, working], graders: [judge, number]}
  - id: main
    gate: {confirm: [I have read the smoke's answers and verdicts]}
    dataset: questions
    arms: [direct, working]
    graders: [judge, number]
    hypotheses: [lift]
