# scenarios.py makes the scenarios. Check every price.
holdpoint: 1
id: support-agent
title: Does the support agent make the changes that the policy calls for, and no others?
budget: {cap_usd: 15}
notes:
  Data: The scenarios are drawn at random by scenarios.py, and a model plays the customer.

models:
  agent: {provider: openrouter, id: qwen/qwen3.6-35b-a3b, family: qwen, price: {input: 0.2, output: 0.8}, max_tokens: 2048}
  customer: {provider: openrouter, id: minimax/minimax-m2.7, family: minimax, price: {input: 0.3, output: 1.2}, max_tokens: 2048}

datasets:
  scenarios: {file: scenarios.jsonl, group: case}

# Each result is a template, so no program runs. The tools enforce no policy, since that is the agent's job.
tools:
  get_order:
    description: Looks up an order.
    parameters:
      type: object
      properties: {order: &order {type: string, description: "The order's number, such as L1234"}}
      required: [order]
    result: "{{ item.orders[arguments.order] | default('There is no such order.') | tojson }}"
    max_bytes: 200
  cancel_order:
    description: Cancels an order.
    parameters: {type: object, properties: {order: *order}, required: [order], additionalProperties: false}
    result: "The order of a {{ item.orders[arguments.order].product }} is cancelled."
    max_bytes: 200
  change_address:
    description: Sends an order to another address.
    parameters:
      type: object
      properties: {order: *order, street: {type: string}, postcode: {type: string}}
      required: [order, street, postcode]
      additionalProperties: false
    result: "The {{ item.orders[arguments.order].product }} will go to {{ arguments.street }}, {{ arguments.postcode }}."
    max_bytes: 200
  refund_order:
    description: Refunds an amount in dollars.
    parameters: {type: object, properties: {order: *order, usd: {type: number}}, required: [order, usd], additionalProperties: false}
    result: "${{ arguments.usd }} is refunded for the {{ item.orders[arguments.order].product }}."
    max_bytes: 200

arms:
  support:
    model: agent
    system: {file: policy.md}
    tools: [get_order, cancel_order, change_address, refund_order]
    steps: 3
    user:
      model: customer
      system: "You are writing to a lamp shop. {{ item.customer }} Ask for nothing else, and make up no details."
      until: "###STOP###"
      turns: 5

rubrics:
  outcome: {labels: {right: 1, wrong: 0}}

graders:
  changes: {command: [python3, changes.py], rubric: outcome}

hypotheses:
  follows-policy:
    title: At least 75% of conversations end with the right changes
    mean: support
    by: changes
    pass: ">= 0.75"
    bound: lower

phases:
  - {id: main, dataset: scenarios, arms: [support], graders: [changes], hypotheses: [follows-policy]}
