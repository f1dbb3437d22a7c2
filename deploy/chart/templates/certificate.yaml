{{- if .Values.tls.certManager.enabled -}}
{{- $service := printf "%s.%s.svc" (include "bootgate.fullname" .) .Release.Namespace -}}
{{- $issued := .Values.tls.certManager -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "bootgate.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "bootgate.secretName" . | quote }}
  issuerRef: {{ toJson $issued.issuerRef }}
  commonName: bootgate server
  {{- /* Loopback is for port-forwarding. */}}
  dnsNames: {{ concat (list $service "localhost") $issued.extraDNSNames | uniq | toJson }}
  ipAddresses: {{ concat (list "127.0.0.1" .Values.service.clusterIP) $issued.extraIPAddresses | compact | uniq | toJson }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  {{- /* Renewed with 60 days left, well before the alert at 30. */}}
  duration: 4320h
  renewBefore: 1440h
{{- end }}
