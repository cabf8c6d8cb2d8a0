# evalfw's embedded hybrid search (keywords and vectors) over your documents: target.documents=FILE
type: search
