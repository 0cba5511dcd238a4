apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  DB_PASSWORD: "${var.password}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  annotations:
    tfk8s.io/restart-on: secret/db
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      containers:
        - name: app
          image: nginx:1.27
          readinessProbe:
            httpGet: { path: /, port: 80 }
          envFrom:
            - secretRef: { name: db }
