# A cell of three nodes. It needs the image, and a Secret:
#
#   kubectl create secret generic weft \
#     --from-literal=cell-secret="$(openssl rand -base64 24)" --from-literal=password="$(openssl rand -hex 16)"
#   kubectl apply -f cell.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weft
spec:
  serviceName: weft-nodes
  replicas: 3 # Change it only with the list in --cell, and "weft ctl cell add" or "remove".
  podManagementPolicy: Parallel # No node of a new cell is ready until all are up.
  minReadySeconds: 15 # In a rolling update, time to catch up before the next node stops.
  selector:
    matchLabels: {app.kubernetes.io/name: weft}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weft}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60 # A leader hands over before it stops.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity: # To try it on fewer than three machines, remove this.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: weft}
      containers:
        - name: weft
          image: weft:local # Put the name here under which you pushed it.
          args:
            - serve
            - --config=/etc/weft/weft.toml
            - --node=$(POD)
            - --cell=weft-0=weft-0.weft-nodes.$(NAMESPACE).svc:7400
            - --cell=weft-1=weft-1.weft-nodes.$(NAMESPACE).svc:7400
            - --cell=weft-2=weft-2.weft-nodes.$(NAMESPACE).svc:7400
            - --cell-listen=:7400
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: WEFT_CELL_SECRET
              valueFrom: {secretKeyRef: {name: weft, key: cell-secret}}
            - name: WEFT_PASSWORD
              valueFrom: {secretKeyRef: {name: weft, key: password}}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: openwire, containerPort: 61616}
            - {name: stomp, containerPort: 61613}
            - {name: mqtt, containerPort: 1883}
            - {name: kafka, containerPort: 9092}
            - {name: xmpp, containerPort: 5222}
            - {name: rocketmq-names, containerPort: 9876}
            - {name: rocketmq, containerPort: 10911}
            - {name: http, containerPort: 15672}
            - {name: cell, containerPort: 7400}
          # /healthz fails while the cell has no leader, which no restart mends. /metrics needs none.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          startupProbe:
            httpGet: {path: /metrics, port: http}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /metrics, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi} # Producers wait when messages fill 40% of it.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/weft}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# Gives each node its name, by which the others must find it before it is ready.
apiVersion: v1
kind: Service
metadata:
  name: weft-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: weft}
  ports:
    - {name: cell, port: 7400}
---
# For clients. Any node passes them on to the leader.
apiVersion: v1
kind: Service
metadata:
  name: weft
spec:
  selector: {app.kubernetes.io/name: weft}
  ports:
    - {name: amqp, port: 5672}
    - {name: openwire, port: 61616}
    - {name: stomp, port: 61613}
    - {name: mqtt, port: 1883}
    - {name: kafka, port: 9092}
    - {name: xmpp, port: 5222}
    - {name: rocketmq-names, port: 9876}
    - {name: rocketmq, port: 10911}
    - {name: http, port: 15672}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weft
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: weft}
