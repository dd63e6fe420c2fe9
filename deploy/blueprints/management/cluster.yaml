apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerCluster
metadata:
  name: NAME # kpt-set: ${name}
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
    cnrm.cloud.google.com/remove-default-node-pool: "true"
spec:
  location: LOCATION # kpt-set: ${location}
  initialNodeCount: 1
  releaseChannel:
    channel: REGULAR
  workloadIdentityConfig:
    workloadPool: PROJECT.svc.id.goog # kpt-set: ${project}.svc.id.goog
---
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: NAME-pool # kpt-set: ${name}-pool
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  location: LOCATION # kpt-set: ${location}
  clusterRef:
    name: NAME # kpt-set: ${name}
  initialNodeCount: 1
  autoscaling:
    minNodeCount: 1
    maxNodeCount: 3
  management:
    autoRepair: true
    autoUpgrade: true
  nodeConfig:
    machineType: e2-standard-4
    diskSizeGb: 100
    workloadMetadataConfig:
      mode: GKE_METADATA
