# your app's HTTP endpoint, which takes and returns JSON: target.url=URL
type: http
