# A nightly job: is the changed prompt worse than last week's run? Run baseline.yaml first.
# The chats and prompts are synthetic and model-written. Check every price.
holdpoint: 1
id: prompt-regression
title: Is the changed prompt worse than last week's?
budget: {cap_usd: 4}
notes:
  Data: The chats are synthetic and model-written.

models:
  assistant:
    provider: openrouter
    id: qwen/qwen3.6-35b-a3b
    family: qwen
    price: {input: 0.2, output: 0.8}
    max_tokens: 4096
    simulate: {quality: 95%}
  judge: {provider: openrouter, id: minimax/minimax-m2.7, family: minimax, price: {input: 0.3, output: 1.2}, max_tokens: 4096}

datasets:
  # A row is a chat up to one of the user's turns. Turns of one chat are not independent.
  chats: {file: chats.jsonl, id: [chat, turn], cluster: chat, group: topic}

arms:
  # Last week's answers are not bought again. Tonight's judge grades both, so a change in it cannot pass for a drop.
  last-week: {run: runs/baseline, arm: assistant}
  tonight: {model: assistant, system: {file: prompts/current.md}, messages: messages}

rubrics:
  correctness: {prompt: {file: prompts/judge.md}, labels: {correct: 1, incorrect: 0}}

graders:
  judge: {judge: judge, rubric: correctness, reasks: 1}

hypotheses:
  # It passes only if the whole 95% interval lies above the margin. Half the margin takes about four times the chats.
  no-drop: {title: Accuracy has dropped by less than 10 points, delta: [tonight, last-week], by: judge, pass: "> -0.10"}

phases:
  - {id: nightly, gate: none, dataset: chats, arms: [last-week, tonight], graders: [judge], hypotheses: [no-drop]}
