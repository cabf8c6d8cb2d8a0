# eight customers' questions with reference answers, for the QA demo
type: file
path: demo:help_questions.csv
