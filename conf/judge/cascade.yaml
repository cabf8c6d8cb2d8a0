# a cheap judge that sends doubtful cases to an expensive one: judge.cascade.members=CHEAP,EXPENSIVE
type: cascade
