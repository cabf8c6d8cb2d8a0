# the embedded hybrid search over your file: target.documents=FILE
type: search
