# the outputs that your guards judged in production: dataset.only=failed, escalated, errors or passed
type: decisions
