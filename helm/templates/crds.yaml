{{- /*
definitions/ links to the repository's crds/. Helm never upgrades what is in a chart's own crds/
folder, so they are templates. Deleting a CRD deletes its objects, so an uninstall keeps them.
*/}}
{{- if .Values.crds.install }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
