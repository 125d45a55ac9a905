"""From manifests and live groups to what applying them would do."""
