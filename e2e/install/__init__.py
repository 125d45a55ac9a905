"""Installing the package and the chart, and running the demo."""
