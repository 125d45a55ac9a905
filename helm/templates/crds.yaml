{{- /*
definitions/ links to the repository's crds/. Helm never upgrades what is in a chart's own crds/
folder, so they are templates. Deleting a CRD deletes its objects, so an uninstall keeps them.
*/}}
{{- /* An upgrade with --reuse-values from a chart without this value leaves it unset. */}}
{{- if dig "install" true (.Values.crds | default dict) }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
