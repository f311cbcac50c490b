apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /seed/ca.crt}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
clusterDNS: [10.0.2.15]
clusterDomain: cluster.local
# An emulated container would spend seconds starting on a tenth of a core.
cpuCFSQuota: false
# Pods would otherwise wait for each other's failing pulls.
serializeImagePulls: false
volumeStatsAggPeriod: 10s

containerLogMaxSize: 128Ki
containerLogMonitorInterval: 3s

# Of the guest's 3 GiB. A soft threshold leaves allocatable memory whole, and gives a trap its time.
evictionSoft: {memory.available: 1300Mi}
evictionSoftGracePeriod: {memory.available: 1s}
evictionMaxPodGracePeriod: 30
evictionPressureTransitionPeriod: 5s
