# Prepares data, trains four models two at a time, evaluates each as it is ready, and cleans up:
#   berth submit examples/pipeline.yaml --wait
queue: default
jobSetId: pipeline
x-pod: &pod
  containers:
    - name: main
      image: busybox
      command: [sh, -c, 'echo "done${BERTH_ARRAY_INDEX:+ with model $BERTH_ARRAY_INDEX}"']
      resources:
        limits: {cpu: 100m, memory: 64Mi}
jobs:
  - name: prepare
    podSpec: *pod
  - name: train
    array: 0-3%2
    after: [prepare]
    podSpec: *pod
  - name: evaluate
    array: 0-3
    afterSameIndex: [train]
    podSpec: *pod
  # This runs even if a failure has cancelled the steps before it.
  - name: clean-up
    afterAny: [evaluate]
    podSpec: *pod
