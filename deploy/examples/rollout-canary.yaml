# Scale a canary Rollout on the CPU of all its pods, summed, so that idle canaries
# do not hide hot stable pods.
apiVersion: v1
kind: Namespace
metadata:
  name: canary
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: canary
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: web-canary
  namespace: canary
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: canary
spec:
  ingressClassName: nginx
  rules:
    - host: web.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: web
                port: {number: 80}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  namespace: canary
spec:
  replicas: 10
  strategy:
    canary:
      stableService: web
      canaryService: web-canary
      trafficRouting:
        nginx: {stableIngress: web}
      steps:
        - setWeight: 10
        - pause: {}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: nginx:1.29 # Stands in for your application.
          resources:
            requests: {cpu: 100m}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: web
  namespace: canary
spec:
  scaleTargetRef:
    apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    name: web
  minReplicaCount: 1
  maxReplicaCount: 40
  # Within its tolerance the HPA adopts the number of pods, canaries included.
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {tolerance: "0"}
        scaleDown: {tolerance: "0"}
  triggers:
    - type: external-push
      authenticationRef: {kind: ClusterTriggerAuthentication, name: farscale}
      metadata:
        scalerAddress: farscale.keda:9090
        source: workload
        measure: cpu
        targetUtilization: "60"
        tolerance: "0.1" # In place of the HPA's. This one keeps the desired count.
