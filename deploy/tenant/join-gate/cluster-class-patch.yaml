# What `patch --gate` adds to ../cluster-class-patch.yaml.
# It changes only those of that patch's Clusters that are also labelled bootgate-gate=enabled.
spec:
  patches:
    - name: bootgate-gate
      enabledIf: >-
        {{ and (has (dig "cluster" "metadata" "labels" "bootgate" "" .builtin) (list "enabled" "keep-built-in"))
        (eq (dig "cluster" "metadata" "labels" "bootgate-gate" "" .builtin) "enabled") }}
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/-
              value: {name: admission-control-config-file, value: /etc/kubernetes/bootgate/admission.yaml}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  path: /etc/kubernetes/bootgate/admission.kubeconfig
                  owner: root:root
                  permissions: "0644"
                  contentFrom:
                    secret: {name: "{{ .builtin.cluster.name }}-bootgate-webhook", key: admission.kubeconfig}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  path: /etc/kubernetes/bootgate/admission.yaml
                  owner: root:root
                  permissions: "0644"
                  contentFrom:
                    secret: {name: "{{ .builtin.cluster.name }}-bootgate-webhook", key: admission-kubeadm.yaml}
