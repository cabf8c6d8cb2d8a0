# what share of the reference's claims does the context hold? 0 to 1, pass if it holds all
type: context_recall
