# uploads each run as a Weave evaluation, with WANDB_API_KEY
type: weave
