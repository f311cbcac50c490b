# A Kubernetes Job as it is written for Kueue. It becomes an array of three tasks, two at a time:
#   berth submit examples/kueue-job.yaml --wait
apiVersion: batch/v1
kind: Job
metadata:
  name: shards
  labels:
    kueue.x-k8s.io/queue-name: default
spec:
  suspend: true
  completionMode: Indexed
  completions: 3
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sh, -c, 'echo "shard $JOB_COMPLETION_INDEX"']
          resources:
            limits: {cpu: 100m, memory: 64Mi}
