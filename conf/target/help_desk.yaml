# the QA demo: a LangChain RAG app on the local model, over a shop's help pages
type: langchain
model: local
prompt: |
  {context}

  Answer in a sentence, from the text above: {input}
search:
  type: search
  documents: demo:help_pages.csv
  fields: [text]
  limit: 2
demo:
  dataset: help_questions
  judge: [correctness, relevance, conciseness]
