# what share of the answer's claims does the context support? 0 to 1, pass if it supports all
type: claims
