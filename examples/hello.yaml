# The smallest job file:
#   berth submit examples/hello.yaml --wait
queue: default
jobSetId: hello
jobs:
  - podSpec:
      containers:
        - name: main
          image: busybox
          command: [echo, hello]
          resources:
            limits: {cpu: 100m, memory: 64Mi}
