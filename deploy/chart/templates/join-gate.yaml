{{- /* After `helm upgrade --reuse-values`, joinGate may be absent. */ -}}
{{- $gate := .Values.joinGate | default dict -}}
{{- if $gate.enabled -}}
{{- $name := include "bootgate.clusterWideName" . | printf "%s:nodes" -}}
{{- $fullname := include "bootgate.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "bootgate.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "bootgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $fullname }}
    namespace: {{ .Release.Namespace | quote }}
{{- if or $gate.caBundle .Values.tls.certManager.enabled }}
{{- $path := printf "/clusters/%s/admit" .Values.clusterName }}
{{- $address := $gate.address }}
{{- if and (not $address) .Values.service.clusterIP }}
  {{- $address = printf "%s:%d" (include "bootgate.urlHost" .Values.service.clusterIP) (int .Values.service.port) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $fullname }}.{{ .Release.Namespace }}
  labels:
    {{- include "bootgate.labels" . | nindent 4 }}
  {{- if not $gate.caBundle }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $fullname }}
  {{- end }}
webhooks:
  - name: join-gate.bootgate.internal
    admissionReviewVersions: [v1]
    rules:
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], resources: [certificatesigningrequests], operations: [CREATE]}
    # A node renews its certificate as itself, so renewals never depend on bootgate.
    matchConditions:
      - name: is-from-a-bootstrap-token
        expression: request.userInfo.username.startsWith('system:bootstrap:')
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
    clientConfig:
      {{- if $address }}
      url: {{ printf "https://%s%s" $address $path | quote }}
      {{- else }}
      service:
        name: {{ $fullname }}
        namespace: {{ .Release.Namespace | quote }}
        port: {{ .Values.service.port }}
        path: {{ $path | quote }}
      {{- end }}
      {{- with $gate.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
{{- end }}
{{- end }}
