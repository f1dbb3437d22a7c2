{{/* Short enough for the "-metrics" Service to stay within 63 characters. */}}
{{- define "bootgate.fullname" -}}
{{- $name := .Values.nameOverride | default "bootgate" -}}
{{- $release := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $release | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "bootgate.secretName" -}}
{{- .Values.tls.secretName | default (printf "%s-tls" (include "bootgate.fullname" .)) -}}
{{- end -}}

{{/* For objects outside the release's namespace, so it says which release they belong to. */}}
{{- define "bootgate.clusterWideName" -}}
{{- printf "%s:%s" .Release.Namespace (include "bootgate.fullname" .) -}}
{{- end -}}

{{/* nameOverride goes into this label, because the kubectl plugin and the alerts rely on the name label. */}}
{{- define "bootgate.instance" -}}
{{- list .Release.Name .Values.nameOverride | compact | join "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "bootgate.selector" -}}
app.kubernetes.io/name: bootgate
app.kubernetes.io/instance: {{ include "bootgate.instance" . | quote }}
{{- end -}}

{{- define "bootgate.labels" -}}
{{ include "bootgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "bootgate.metadata" -}}
name: {{ include "bootgate.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "bootgate.labels" . | nindent 2 }}
{{- end -}}

{{- define "bootgate.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Empty, and so false, while the metrics port is closed. */}}
{{- define "bootgate.metricsOpen" -}}
{{- if or .Values.metrics.enabled .Values.metrics.serviceMonitor.enabled }}true{{ end -}}
{{- end -}}

{{- define "bootgate.urlHost" -}}
{{- ternary (printf "[%s]" .) . (contains ":" .) -}}
{{- end -}}
