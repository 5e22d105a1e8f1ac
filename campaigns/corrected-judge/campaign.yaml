# A cheap judge grades every answer, and a better grader corrects it from a random sample.
# The problems are synthetic, from three patterns with random numbers. Check every price.
holdpoint: 1
id: corrected-judge
title: Does asking for the working give explanations that a pupil could follow?
budget: {cap_usd: 4}
notes:
  Data: The problems are synthetic, from three patterns with random numbers.

models:
  tutor: {provider: openrouter, id: google/gemma-3-4b-it, family: gemma, price: {input: 0.05, output: 0.10}, max_tokens: 600, simulate: {quality: 80%}}
  cheap: {provider: openrouter, id: meta-llama/llama-3.2-3b-instruct, family: llama, price: {input: 0.05, output: 0.35}, max_tokens: 60, simulate: {quality: 85%}}
  strong: {provider: openai, id: gpt-5.4, family: gpt, price: {input: 2.50, output: 15}, max_tokens: 60, params: {reasoning_effort: none}}

datasets:
  problems: {file: problems.csv, group: kind, select: {seed: 1}}

arms:
  tutor: {model: tutor, system: Explain your working to a pupil of twelve., prompt: "{{ item.question }}"}

rubrics:
  teaching:
    labels: {good: 1, poor: 0}
    prompt: |
      Problem: {{ item.question }}
      Right answer: {{ item.reference }}
      Explanation: {{ answer }}

      It is good if it reaches the right answer by steps that a pupil of twelve could follow. {{ reply_format }}

graders:
  judge: {judge: cheap, rubric: teaching, reasks: 1}
  # To grade the sample yourself in `holdpoint review`, write {human: true, rubric: teaching, sample: 100}.
  expert: {judge: strong, rubric: teaching, reasks: 1, sample: 100}

hypotheses:
  clear: {title: Most explanations are good, mean: tutor, by: judge, corrected_by: expert, bound: lower, pass: "> 0.6"}

phases:
  - {id: main, dataset: problems, arms: [tutor], graders: [judge, expert], hypotheses: [clear]}
