# Two jobs that start together or not at all, on the GPU nodes of nodes.yaml:
#   berth submit examples/gang.yaml --wait
queue: default
jobSetId: gang
jobs:
  - &member
    annotations:
      armadaproject.io/gangId: pretrain
      armadaproject.io/gangCardinality: "2"
    podSpec:
      # A time limit lets Berth estimate start times, and start short jobs ahead of their turn.
      activeDeadlineSeconds: 3600
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: main
          image: busybox
          command: [sh, -c, 'echo "rank $BERTH_GANG_RANK of $BERTH_GANG_SIZE"; sleep 1']
          resources:
            limits: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 8}
  - *member
