# PyTorch on two nodes of eight GPUs. torchrun finds its rank, the gang's size and the address of
# rank 0 in the variables that each member of a gang gets.
#   berth submit examples/torchrun.yaml
queue: default
jobSetId: torchrun
jobs:
  - &member
    annotations:
      armadaproject.io/gangId: all-reduce
      armadaproject.io/gangCardinality: "2"
    podSpec:
      activeDeadlineSeconds: 1800
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      volumes:
        - {name: shared-memory, emptyDir: {medium: Memory}}
      containers:
        - name: main
          image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
          command: [torchrun, --nproc-per-node=8, --no-python, python, -c, $(PROGRAM)]
          env:
            - name: PROGRAM
              value: |
                import os, torch, torch.distributed as dist
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
                dist.init_process_group("nccl")
                count = torch.ones(1, device="cuda")
                dist.all_reduce(count)
                print(f"rank {dist.get_rank()} sees {count.item():.0f} GPUs")
                dist.destroy_process_group()
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
          resources:
            limits: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 8}
  - *member
