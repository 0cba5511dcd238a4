apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  SESSION_KEY: {{ randAlphaNum 32 | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: app
          image: nginx:{{ .Values.tag }}
          readinessProbe:
            httpGet: { path: /, port: 80 }
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}
