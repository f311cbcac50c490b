# The queue that compose.yaml creates.
kind: Queue
name: default
