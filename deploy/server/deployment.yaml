apiVersion: apps/v1
kind: Deployment
metadata:
  name: atrium
spec:
  replicas: 1
  # SQLite takes one server at a time.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: atrium
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atrium
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: atrium
      # Kubernetes would otherwise set variables that start with ATRIUM_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: atrium
      containers:
        - name: atrium
          image: atrium # kpt-set: ${image}
          args: [serve]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: SSL_CERT_DIR, value: /etc/atrium/authorities}
          envFrom:
            - secretRef: {name: atrium-settings, optional: true}
          ports:
            - {name: http, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
            - {name: gatekeeper, containerPort: 6001}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /var/lib/atrium}
            - {name: authorities, mountPath: /etc/atrium/authorities, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: atrium-data}
        - name: authorities
          configMap: {name: atrium-authorities, optional: true}
