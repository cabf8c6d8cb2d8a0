# The root config. With no target and no dataset chosen, the retail demo runs.
defaults:
  - _self_
  - target: null
  - dataset: null
  - judge: null
  - tracker: null
  - experiment: null

model: local
