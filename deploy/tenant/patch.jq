# Builds the merge patches that the `patch` script sends. The input of each *_patch function is the object to patch.

def refuse(reason): "patch: \(reason)\n" | halt_error(1);

def refuse_admission_file(what):
    refuse("an API server has one admission file, and \(what). Run this again with --own-admission-file, "
           + "and then add bootgate's entry to that file, as docs/join-gate.md shows");

# What tells one entry of a list from another: a flag's name, a file's path, or a name.
def entry_key: if type == "string" then ltrimstr("--") | split("=")[0] else .path // .name end;

# An entry that is there already keeps its place, since a new order would roll the control plane.
def with_entry($entry):
    ($entry | entry_key) as $key
    | map(select(entry_key == $key)) as $present
    | if $present == [] then . + [$entry]
      elif $key == "authentication-token-webhook-config-file" and $present != [$entry] then
          refuse("an API server has one token webhook, and this tenant's is taken: \($present[0])")
      elif $key == "admission-control-config-file" and $present != [$entry] then
          refuse_admission_file("this tenant has its own: \($present[0])")
      else map(if entry_key == $key then $entry else . end)
      end;

# A merge patch replaces lists, so each list in it must also hold the object's own entries.
def keeping($current):
    if type == "array" then reduce .[] as $entry ($current // []; with_entry($entry))
    else with_entries(.key as $key | .value |= keeping($current[$key]))
    end;

def filled_in($name; $built_in):
    walk(if . == "--enable-bootstrap-token-auth=false" then "--enable-bootstrap-token-auth=\($built_in)"
         elif . == {name: "enable-bootstrap-token-auth", value: "false"} then .value = $built_in
         elif type == "string" then split("${CLUSTER_NAME}") | join($name)
         else .
         end);

# Leaves only the kubeconfig of a gate's patch, for the tenant's own admission file to name.
def without_admission_file:
    del(.. | (.extraArgs?, .extraArgs?.apiServer?, .files?, .jsonPatches?) | arrays | .[]
        | select(tojson | test("admission-control-config-file|/admission[.]yaml")));

def gate_manifests($kubeconfig; $ca):
    ($kubeconfig | capture("server: \"?(?<url>https://[][A-Za-z0-9_.:@/-]+)/authenticate").url
                   // refuse("the tenant's webhook.kubeconfig names no bootgate; apply tenant.yaml again")) as $url
    | split("${BOOTGATE_URL}") | join($url)
    | split("${BOOTGATE_CA}") | join($ca);

# $gate is null without --gate, here and below. A gate that is already there stays.
def control_plane_patch($wanted; $gate; $name; $built_in):
    . as $current | $wanted * ($gate // {} | keeping($wanted)) | filled_in($name; $built_in) | keeping($current);

# An empty list would replace the entries of a later template that has some. So this fails under any other template.
def only_for($template):
    {template: ("{{ if ne (index .builtin.controlPlane.metadata.annotations \"cluster.x-k8s.io/cloned-from-name\") "
                + "\($template.metadata.name | tojson) }}"
                + "{{ fail \"the control plane has a new template; run bootgate's patch script again\" }}"
                + "{{ end }}\(tojson)")};

# A JSON patch can't append to a list that is absent. These operations make the lists, and the objects above them,
# that the given operations need and the template lacks.
def missing_from($template):
    [.[].path | split("/")[1:-1]] as $lists
    | [$lists[] | .[:range(1; length + 1)]]
    | unique
    | map(. as $path
          | select($template | getpath($path) == null)
          | {op: "add", path: ("/" + join("/")), valueFrom: (if IN($lists[]) then [] else {} end | only_for($template))});

# The class's own patches go between ours: after the lists are made, and before they are appended to.
def cluster_class_patch($wanted; $gate; $template):
    $wanted.spec.patches[0] as $last
    | [.spec.patches[]? | select(.name | IN("bootgate-lists", $last.name, "bootgate-gate") | not)] as $own
    | ($gate.spec.patches // [.spec.patches[]? | select(.name == "bootgate-gate")]) as $for_gate
    | if [$own, $template.spec] | tojson | test("authentication-token-webhook-|enable-bootstrap-token-auth") then
          refuse("the ClusterClass or its template sets a token webhook or enable-bootstrap-token-auth; remove that first")
      elif all([$own, $template.spec], $for_gate; tojson | test("admission-control-config-file")) then
          refuse_admission_file("the ClusterClass or its template sets one")
      else .
      end
    | ($last | .name = "bootgate-lists" | .definitions[0].jsonPatches |= missing_from($template)) as $first
    | {spec: {patches: ([$first | select(.definitions[0].jsonPatches != [])] + $own + [$last] + $for_gate)}};
