{{- /*
`make crds` generates definitions/. Helm never upgrades what is in a chart's own crds/ folder, so
the CRDs are rendered as templates.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if ne (toString $crd.kind) "CustomResourceDefinition" }}
  {{- fail (printf "%s is not a CRD: fetch the chart again, or run `make crds`" $path) }}
{{- end }}
---
{{ toYaml $crd }}
{{- else }}
  {{- fail "this copy of the chart has no CRDs in definitions/: fetch the whole chart, or apply crds/ yourself and set crds.install=false" }}
{{- end }}
{{- end }}
