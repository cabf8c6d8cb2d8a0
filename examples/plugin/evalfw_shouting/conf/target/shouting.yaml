# says the input again, louder
type: shouting
marks: 2
