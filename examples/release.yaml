# A model server, a better model for it, and a Candidate that compares the two.
apiVersion: v1
kind: ConfigMap
metadata: {name: line}
data:
  model.json: '{"slope": 2, "intercept": 1.5}'
---
apiVersion: v1
kind: ConfigMap
metadata: {name: line-candidate}
data:
  model.json: '{"slope": 3.0173, "intercept": 2}'
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: line}
spec:
  selector: {matchLabels: {app: line}}
  template:
    metadata: {labels: {app: line}}
    spec:
      containers:
        - name: server
          image: atrium
          command: [atrium, model, serve, /models/model.json, "--listen=$(POD_IP):8080"]
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
          volumeMounts: [{name: model, mountPath: /models}]
      volumes: [{name: model, configMap: {name: line}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: line-candidate}
spec:
  replicas: 0 # Atrium runs a copy of it.
  selector: {matchLabels: {app: line-candidate}}
  template:
    metadata: {labels: {app: line-candidate}}
    spec:
      containers:
        - name: server
          image: atrium
          command: [atrium, model, serve, /models/model.json, "--listen=$(POD_IP):8080"]
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
          volumeMounts: [{name: model, mountPath: /models}]
      volumes: [{name: model, configMap: {name: line-candidate}}]
---
apiVersion: atrium.dev/v1alpha1
kind: Candidate
metadata: {name: line}
spec:
  target: line
  preempt: true
  values:
    testingPattern: ab
    load: {perSecond: 40, path: "/predict?x=1&y=5"}
    pace: {interval: 2s, stepTime: 10s, drain: 2s}
