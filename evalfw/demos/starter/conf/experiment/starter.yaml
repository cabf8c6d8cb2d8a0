# judges the recorded replies in data/support.csv
#
# An experiment is a file of settings for a run. Run this one with `evalfw experiment=starter`.
# A key=value on the command line overrides the same setting here.

# The test cases. This file already has the app's answers, so no app is called.
dataset:
  path: data/support.csv

# Each judge scores every answer. evalfw ships `correctness`, which compares the answer with the
# reference column. `polite` is your own, in conf/judge/polite.yaml. `evalfw list judge` shows others.
judge: [correctness, polite]

# The model that the judges use. `local` is a small model that needs no API key, and downloads 3.1 GB
# on first use. For better verdicts, set OPENAI_API_KEY and write openai:gpt-6-luna.
model: local
