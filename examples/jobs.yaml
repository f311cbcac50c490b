# Four jobs for the cluster in nodes.yaml. The last fits nowhere:
#   berth pools examples/jobs.yaml --nodes examples/nodes.yaml
#
# A client id names a job, and makes a repeated submission return the first one's job.
queue: default
jobSetId: demo
jobs:
  - clientId: preprocess
    podSpec:
      containers:
        - name: main
          image: busybox
          command: [sleep, "1"]
          resources:
            limits: {cpu: 4, memory: 16Gi}

  - clientId: finetune
    podSpec:
      tolerations: &on-gpu-nodes
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: main
          image: busybox
          command: [sleep, "2"]
          resources:
            limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 2}

  # It needs no GPU, but only the GPU nodes have this much memory.
  - clientId: big-join
    podSpec:
      tolerations: *on-gpu-nodes
      containers:
        - name: main
          image: busybox
          command: [sleep, "1"]
          resources:
            limits: {cpu: 8, memory: 200Gi}

  # The cluster has 16 GPUs, but no single node does. gang.yaml shows how to use them all.
  - clientId: pretrain
    podSpec:
      tolerations: *on-gpu-nodes
      containers:
        - name: main
          image: busybox
          command: [sleep, "1"]
          resources:
            limits: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 16}
