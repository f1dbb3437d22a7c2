# What `patch --gate` adds to ../kamaji-patch.yaml.
spec:
  controlPlane:
    deployment:
      extraArgs:
        apiServer:
          - --admission-control-config-file=/etc/bootgate/admission-kamaji.yaml
