# your Weave scorer: judge.weave.function=MODULE:NAME
type: weave
