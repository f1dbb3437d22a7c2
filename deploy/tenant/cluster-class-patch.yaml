# What bootgate needs in a ClusterClass (cluster.x-k8s.io/v1beta2) whose control plane is a KubeadmControlPlaneTemplate.
# It changes only the Clusters that are labelled bootgate=enabled or bootgate=keep-built-in.
# It appends to three lists. The `patch` script puts it last, and first a patch that makes any that the template lacks.
spec:
  patches:
    - name: bootgate
      enabledIf: '{{ has (dig "cluster" "metadata" "labels" "bootgate" "" .builtin) (list "enabled" "keep-built-in") }}'
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-
              value: {name: authentication-token-webhook-config-file, value: /etc/kubernetes/bootgate/webhook.kubeconfig}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-
              value: {name: authentication-token-webhook-version, value: v1}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-
              value: {name: authentication-token-webhook-cache-ttl, value: 0s}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-
              valueFrom:
                template: |
                  name: enable-bootstrap-token-auth
                  value: "{{ eq .builtin.cluster.metadata.labels.bootgate "keep-built-in" }}"
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraVolumes/-
              value:
                name: bootgate
                hostPath: /etc/kubernetes/bootgate
                mountPath: /etc/kubernetes/bootgate
                readOnly: true
                pathType: Directory
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  path: /etc/kubernetes/bootgate/webhook.kubeconfig
                  owner: root:root
                  permissions: "0644"
                  contentFrom:
                    secret: {name: "{{ .builtin.cluster.name }}-bootgate-webhook", key: webhook.kubeconfig}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  path: /etc/kubernetes/bootgate/ca.crt
                  owner: root:root
                  permissions: "0644"
                  contentFrom:
                    secret: {name: "{{ .builtin.cluster.name }}-bootgate-client", key: ca.crt}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  path: /etc/kubernetes/bootgate/tls.crt
                  owner: root:root
                  permissions: "0644"
                  contentFrom:
                    secret: {name: "{{ .builtin.cluster.name }}-bootgate-client", key: tls.crt}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  path: /etc/kubernetes/bootgate/tls.key
                  owner: root:root
                  permissions: "0600"
                  contentFrom:
                    secret: {name: "{{ .builtin.cluster.name }}-bootgate-client", key: tls.key}
