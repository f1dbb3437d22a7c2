{{- include "bootgate.checks" . -}}
{{- $configured := or .Values.policy.rules .Values.denyCallers -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "bootgate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "bootgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) .Values.podLabels (include "bootgate.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "bootgate.fullname" . }}
      enableServiceLinks: false
      {{- /* After the delay, bootgate needs up to 7 s for requests in flight and its logs. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 15 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- range $name, $id := .Values.podSecurityContext }}
        {{- if $id }}
        {{ $name }}: {{ int64 $id }}
        {{- end }}
        {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "bootgate.placement" . | nindent 6 }}
      containers:
        - name: bootgate
          image: {{ include "bootgate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "bootgate.arguments" . | nindent 12 }}
          ports:
            - {name: https, containerPort: {{ .Values.containerPort }}}
            {{- if include "bootgate.metricsOpen" . }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/bootgate/tls, readOnly: true}
            {{- if $configured }}
            - {name: config, mountPath: /etc/bootgate/config, readOnly: true}
            {{- end }}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "bootgate.secretName" . | quote }}
            defaultMode: 288 # 0440: readable through fsGroup
        {{- if $configured }}
        - name: config
          configMap:
            name: {{ include "bootgate.fullname" . }}
        {{- end }}
