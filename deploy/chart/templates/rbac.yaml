{{- $namespace := ternary "kube-system" .Values.discovery.namespace (eq .Values.mode "in-cluster") -}}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) -}}
{{- $name := include "bootgate.clusterWideName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "bootgate.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "bootgate.labels" . | nindent 4 }}
rules:
  # RBAC can't narrow a list by type or label.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "bootgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bootgate.fullname" . }}
    namespace: {{ .Release.Namespace | quote }}
