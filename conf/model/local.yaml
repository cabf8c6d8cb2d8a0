# flan-t5-large on this machine: no key, English only, a 3.1 GB download
type: local
name: google/flan-t5-large
timeout_s: 600
price: {input: 0, output: 0}
