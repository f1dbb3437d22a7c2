{{/* Combinations that the schema allows, but that would be ignored or could not work. */}}
{{- define "bootgate.checks" -}}
{{- $v := .Values -}}
{{- $issued := $v.tls.certManager -}}
{{- $extraNames := or $issued.extraDNSNames $issued.extraIPAddresses -}}
{{- $outside := ne $v.service.type "ClusterIP" -}}
{{- $gate := $v.joinGate | default dict -}}
{{- $ca := $gate.caBundle | default "" -}}
{{- if eq (toString $v.enabled) "false" -}}
  {{- fail "enabled=false takes effect only through a parent chart: add `condition: bootgate.enabled` to its dependency" -}}
{{- end -}}
{{- if and $gate.enabled (ne $v.mode "in-cluster") -}}
  {{- fail "joinGate is for mode in-cluster: in a fleet, switch it on for each tenant with `deploy/tenant/patch --gate`" -}}
{{- end -}}
{{- if and $gate.enabled (semverCompare "<1.28.0-0" .Capabilities.KubeVersion.Version) -}}
  {{- fail "joinGate needs Kubernetes 1.28 or later: before that, every node's certificate renewal would depend on bootgate" -}}
{{- end -}}
{{- if and $ca (or (contains "PRIVATE KEY" $ca) (not (contains "BEGIN CERTIFICATE" $ca))) -}}
  {{- fail "joinGate.caBundle must hold PEM certificates only: use --set-file joinGate.caBundle=pki/ca.crt" -}}
{{- end -}}
{{- if and $gate.address (not $ca) (not $issued.enabled) -}}
  {{- fail "joinGate.address is for the webhook configuration, which needs a CA: set joinGate.caBundle" -}}
{{- end -}}
{{- if and (eq $v.mode "in-cluster") (or $v.discovery.namespace $v.discovery.selector $v.discovery.key) -}}
  {{- fail "discovery.* is for a fleet: set mode to cluster-api, kamaji or secrets, or remove those values" -}}
{{- end -}}
{{- if and (ne $v.mode "in-cluster") (ne $v.clusterName "default") -}}
  {{- fail "clusterName is for mode in-cluster: remove it, since a fleet's clusters are named NAMESPACE:NAME" -}}
{{- end -}}
{{- if and $extraNames (not $issued.enabled) -}}
  {{- fail "extra names need cert-manager: set tls.certManager.enabled=true, or give the names to `bootgate init --host`" -}}
{{- end -}}
{{- if and $outside $issued.enabled (not $extraNames) -}}
  {{- fail "callers outside the cluster could not verify the certificate: put the name or address that they use in tls.certManager.extraDNSNames or extraIPAddresses" -}}
{{- end -}}
{{- if and (not $outside) (or $v.service.nodePort $v.service.externalTrafficPolicy) -}}
  {{- fail "service.nodePort and externalTrafficPolicy need an outside address: set service.type to NodePort or LoadBalancer" -}}
{{- end -}}
{{- if and (ne $v.service.type "LoadBalancer") (or $v.service.loadBalancerClass $v.service.loadBalancerSourceRanges) -}}
  {{- fail "service.loadBalancerClass and loadBalancerSourceRanges need a load balancer: set service.type=LoadBalancer" -}}
{{- end -}}
{{- if and (include "bootgate.metricsOpen" .) (eq (int $v.metrics.port) (int $v.containerPort)) -}}
  {{- fail "metrics.port and containerPort are the same: change one" -}}
{{- end -}}
{{- if and $v.image.tag $v.image.digest -}}
  {{- fail "image.tag and image.digest are both set: remove one" -}}
{{- end -}}
{{- if or (contains "@" $v.image.repository) (contains ":" (base $v.image.repository)) -}}
  {{- fail "image.repository holds a tag or digest: move it to image.tag or image.digest" -}}
{{- end -}}
{{- if or (hasKey $v.podLabels "app.kubernetes.io/name") (hasKey $v.podLabels "app.kubernetes.io/instance") -}}
  {{- fail "podLabels would hide the pods from their Service: remove app.kubernetes.io/name and app.kubernetes.io/instance" -}}
{{- end -}}
{{- end -}}
