# Two teams on one cluster: atrium apply -f examples/tenants.yaml
apiVersion: atrium.dev/v1alpha1
kind: Tenant
metadata:
  name: vision
spec:
  members:
    - {user: vision-lead@example.com, role: admin}
    - {group: vision-team, role: editor}
    - {user: auditor@example.com, role: viewer}
  quota:
    requests.cpu: "20"
    requests.memory: 64Gi
---
apiVersion: atrium.dev/v1alpha1
kind: Tenant
metadata:
  name: speech
spec:
  members:
    - {user: speech-lead@example.com, role: admin}
    - {group: speech-team, role: editor}
  quota:
    requests.cpu: "8"
    requests.memory: 32Gi
  pipelines:
    maxRunningTasks: 10
    retention: 720h
