apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: atrium-data
  annotations:
    atrium.dev/prune: "false"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi # kpt-set: ${storage-size}
