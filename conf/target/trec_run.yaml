# search results that are saved in a TREC run file: target.path=FILE
type: trec_run
