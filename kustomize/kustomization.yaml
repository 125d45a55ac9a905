# List this folder under `components`, and references follow namePrefix and nameSuffix.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-references.yaml
