# A job that uses spare room, gives it up when another queue is owed it, and then waits again:
#   berth submit examples/preemptible.yaml
queue: default
jobSetId: spare
jobs:
  - annotations:
      berth/requeueIfPreempted: "true"
    podSpec:
      priorityClassName: armada-preemptible
      # The time between SIGTERM and SIGKILL, in which to write a checkpoint.
      terminationGracePeriodSeconds: 60
      containers:
        - name: main
          image: busybox
          command: [sleep, "1"]
          resources:
            limits: {cpu: 1, memory: 1Gi}
