# what share of the answer's claims does the context support? pass if all
type: claims
