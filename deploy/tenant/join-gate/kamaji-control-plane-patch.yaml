# What `patch --gate` adds to ../kamaji-control-plane-patch.yaml.
spec:
  apiServer:
    extraArgs:
      - --admission-control-config-file=/etc/bootgate/admission-kamaji.yaml
