# rule: the output contains the reference, or `text`, in any letter case
type: contains
ignore_case: true
