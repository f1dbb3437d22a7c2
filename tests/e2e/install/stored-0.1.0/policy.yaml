rules:                      # every rule that matches a cluster applies; a rule can only refuse
  - clusters: ["default", "prod:*"]
    requireExpiration: true
    maxAge: 24h
    allowedGroups: ["system:bootstrappers:kubeadm:default-node-token"]
  - clusters: ["prod:east"]
    frozen: true
