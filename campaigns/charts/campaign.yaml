# draw.py makes the charts and the questions. Check the price.
holdpoint: 1
id: charts
title: Can the model read a bar chart?
budget: {cap_usd: 2}
notes:
  Data: The charts and questions are drawn at random by draw.py.

models:
  reader: {provider: anthropic, id: claude-haiku-4-5, family: claude, price: {input: 1, output: 5}, max_tokens: 512}

datasets:
  charts: {file: questions.csv, group: kind}

arms:
  image:
    model: reader
    attach: "{{ item.image }}"
    prompt: "{{ item.question }} Every value is a whole number. End with a line of the form `Answer: NUMBER`."
  # The same question with the values as text, which tells errors of reading from errors of arithmetic.
  text:
    model: reader
    prompt: "A bar chart has these bars: {{ item.table }}. {{ item.question }} End with a line of the form `Answer: NUMBER`."

graders:
  right: {check: number, value: "{{ item.reference }}"}

hypotheses:
  reads: {title: It answers at least 70% of questions from the image, mean: image, by: right, pass: ">= 0.70", bound: lower}
  gap: {title: The values as text do better than the image, delta: [text, image], by: right, pass: "> 0", advisory: true}

phases:
  - {id: main, dataset: charts, arms: [image, text], graders: [right], hypotheses: [reads, gap]}
