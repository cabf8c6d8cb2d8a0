# what share of the reference's claims does the context hold? pass if all
type: context_recall
