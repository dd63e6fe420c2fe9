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
  # This dataplane enforces the network policies that separate tenants.
  datapathProvider: ADVANCED_DATAPATH
  networkingMode: VPC_NATIVE
  ipAllocationPolicy: {}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMServiceAccount
metadata:
  name: NAME-nodes # kpt-set: ${name}-nodes
  namespace: PROJECT # kpt-set: ${project}
spec:
  displayName: The nodes of an Atrium cluster
---
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: NAME-general # kpt-set: ${name}-general
  namespace: PROJECT # kpt-set: ${project}
spec:
  location: LOCATION # kpt-set: ${location}
  clusterRef:
    name: NAME # kpt-set: ${name}
  initialNodeCount: 1
  autoscaling:
    minNodeCount: 1
    maxNodeCount: 10 # kpt-set: ${max-nodes}
  management:
    autoRepair: true
    autoUpgrade: true
  nodeConfig:
    machineType: e2-standard-8 # kpt-set: ${machine-type}
    diskSizeGb: 100
    workloadMetadataConfig:
      mode: GKE_METADATA
    serviceAccountRef:
      name: NAME-nodes # kpt-set: ${name}-nodes
    oauthScopes: [https://www.googleapis.com/auth/cloud-platform]
---
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: NAME-gpu # kpt-set: ${name}-gpu
  namespace: PROJECT # kpt-set: ${project}
spec:
  location: LOCATION # kpt-set: ${location}
  clusterRef:
    name: NAME # kpt-set: ${name}
  initialNodeCount: 0
  autoscaling:
    minNodeCount: 0
    maxNodeCount: 2 # kpt-set: ${max-gpu-nodes}
  management:
    autoRepair: true
    autoUpgrade: true
  nodeConfig:
    machineType: g2-standard-8 # kpt-set: ${gpu-machine-type}
    diskSizeGb: 100
    workloadMetadataConfig:
      mode: GKE_METADATA
    serviceAccountRef:
      name: NAME-nodes # kpt-set: ${name}-nodes
    oauthScopes: [https://www.googleapis.com/auth/cloud-platform]
    guestAccelerator:
      - count: 1
        type: nvidia-l4 # kpt-set: ${gpu-type}
        gpuDriverInstallationConfig:
          gpuDriverVersion: DEFAULT
