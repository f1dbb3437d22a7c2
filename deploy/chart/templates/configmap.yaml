{{- if or .Values.policy.rules .Values.denyCallers -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bootgate.metadata" . | nindent 2 }}
data:
  {{- if .Values.policy.rules }}
  policy.yaml: {{ toYaml .Values.policy | printf "%s\n" | quote }}
  {{- end }}
  {{- with .Values.denyCallers }}
  deny-callers: {{ join "\n" . | printf "%s\n" | quote }}
  {{- end }}
{{- end }}
