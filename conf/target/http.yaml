# a JSON endpoint: target.url=URL
type: http
