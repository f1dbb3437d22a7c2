{{- define "bootgate.arguments" -}}
- serve
- --listen={{ include "bootgate.urlHost" .Values.bindAddress }}:{{ .Values.containerPort }}
- --tls-cert-file=/etc/bootgate/tls/tls.crt
- --tls-private-key-file=/etc/bootgate/tls/tls.key
- --client-ca-file=/etc/bootgate/tls/ca.crt
- --max-staleness={{ .Values.maxStaleness }}
- --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
{{- if eq .Values.mode "in-cluster" }}
- {{ printf "--in-cluster=%s" .Values.clusterName | quote }}
{{- else }}
- --discover={{ .Values.mode }}
{{- range $name, $value := .Values.discovery }}
{{- if $value }}
- {{ printf "--discover-%s=%s" $name $value | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.maxWait }}
- --max-wait={{ . }}
{{- end }}
{{- with .Values.threads }}
- --threads={{ . }}
{{- end }}
{{- if .Values.policy.rules }}
- --policy=/etc/bootgate/config/policy.yaml
{{- end }}
{{- if .Values.denyCallers }}
- --deny-callers=/etc/bootgate/config/deny-callers
{{- end }}
{{- if .Values.observe }}
- --observe
{{- end }}
{{- if include "bootgate.metricsOpen" . }}
- --metrics-listen={{ include "bootgate.urlHost" .Values.bindAddress }}:{{ .Values.metrics.port }}
{{- end }}
{{- end -}}
