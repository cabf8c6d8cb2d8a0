# a sync or async function of yours: target.app=MODULE:NAME
type: python
