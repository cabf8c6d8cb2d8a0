target:
  type: recorded
  timeout_s: 120.0
  concurrency: 8
dataset:
  type: file
  columns:
    id: null
    input: null
    output: null
    output_b: null
    reference: null
    context: null
    label: null
    group: null
    weight: null
  labels: null
  label_scale: null
  label_threshold: null
  written_by: null
  slices:
  - topic
  qrels: null
  path: data/support.jsonl
  sheet: null
  encoding: null
judge:
  helpful:
    type: rubric
    rubric: Judge whether the reply lets the customer solve the problem without asking again.
    scale:
      min: 1
      max: 3
    threshold: '2'
    anchors:
      '1': The customer is no further.
      '3': The customer can act at once.
    examples: []
    sees:
    - input
    - output
    short: null
    model: null
    params: {}
  brief:
    type: function
    function: checks:is_brief
    scale:
      min: 0.0
      max: 1.0
    threshold: 0.5
    timeout_s: 120.0
  contains:
    type: contains
    negate: false
    text: []
    ignore_case: true
model:
  type: openai
  name: first
  provider: null
  base_url: http://model.test/v1
  api_key_env: null
  params: {}
  timeout_s: 120.0
  retries: 4
  limits:
    concurrency: null
    requests_per_minute: null
    tokens_per_minute: null
  price:
    input: 1.0
    output: 4.0
    cache_read: null
  headers_env: {}
  ca_bundle: null
tracker: {}
run:
  concurrency: 64
  limit: null
  seed: 0
  repeats: 1
  cache: true
  budget_usd: null
  max_calls: null
  shards: 1
  workers: null
retrieval:
  cutoffs: []
  min_grade: 1.0
gate:
  max_errors: 0
  judges: {}
  baseline: null
  tolerance: 0.0
  early_stop: false
  pass_rate: 0.5
mode: run
store: store
out: out/run
