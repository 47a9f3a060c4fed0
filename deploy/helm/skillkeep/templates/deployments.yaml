{{- $roles := dict "all" .Values.replicas }}
{{- if .Values.workerReplicas }}
{{- $roles = dict "api" .Values.replicas "worker" .Values.workerReplicas }}
{{- end }}
{{- range $role, $replicas := $roles }}
{{- $component := ternary "worker" "gateway" (eq $role "worker") }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ $component }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: skillkeep
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
        app.kubernetes.io/component: {{ $component }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: {{ .Values.serviceAccountName | quote }}
      automountServiceAccountToken: false
      # A Service named skillkeep would set variables with our prefix.
      enableServiceLinks: false
      # An unmasked /proc needs this.
      hostUsers: false
      # So that the pod's first process reaps what sandboxes leave behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 20 }}
      containers:
        - name: skillkeep
          image: {{ required "Set `image` to one that you built from deploy/Dockerfile" .Values.image | quote }}
          envFrom:
            - secretRef:
                name: {{ required "Set `secret` to the name of a Secret, as values.yaml describes" .Values.secret | quote }}
          env:
            - { name: SKILLKEEP_ROLE, value: {{ $role }} }
            - { name: SKILLKEEP_STAGE_DIR, value: /stage }
            - { name: SKILLKEEP_METRICS_LISTEN, value: "0.0.0.0:9090" }
            - { name: SKILLKEEP_DRAIN_TIME, value: "{{ .Values.drainSeconds }}s" }
            {{- range $name, $value := .Values.env }}
            - { name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # The Service must forget it before it stops listening.
            preStop:
              sleep: { seconds: 5 }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            procMount: Unmasked
            seccompProfile: { type: Localhost, localhostProfile: {{ .Values.seccompProfile | quote }} }
            {{- with .Values.appArmorProfile }}
            appArmorProfile: { type: Localhost, localhostProfile: {{ . | quote }} }
            {{- end }}
          volumeMounts:
            - { name: stage, mountPath: /stage }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: stage, emptyDir: { medium: Memory } }
        - { name: tmp, emptyDir: {} }
{{- end }}
{{- end }}
