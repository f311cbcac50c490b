# A small cluster, in the form that `kubectl get nodes -o yaml` prints. To simulate it:
#   berth up --data ./demo-data --nodes examples/nodes.yaml
apiVersion: v1
kind: List
items:
  - kind: Node
    metadata:
      name: cpu-1
      labels: {kubernetes.io/hostname: cpu-1, armadaproject.io/pool: cpu}
    status:
      allocatable: {cpu: 16, memory: 64Gi, ephemeral-storage: 1Ti, pods: 110}
  - kind: Node
    metadata:
      name: cpu-2
      labels: {kubernetes.io/hostname: cpu-2, armadaproject.io/pool: cpu}
    status:
      allocatable: {cpu: 16, memory: 64Gi, ephemeral-storage: 1Ti, pods: 110}
  - kind: Node
    metadata:
      name: gpu-1
      labels: {kubernetes.io/hostname: gpu-1, armadaproject.io/pool: gpu}
    spec:
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
    status:
      allocatable: {cpu: 64, memory: 512Gi, ephemeral-storage: 1Ti, nvidia.com/gpu: 8, pods: 110}
  - kind: Node
    metadata:
      name: gpu-2
      labels: {kubernetes.io/hostname: gpu-2, armadaproject.io/pool: gpu}
    spec:
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
    status:
      allocatable: {cpu: 64, memory: 512Gi, ephemeral-storage: 1Ti, nvidia.com/gpu: 8, pods: 110}
