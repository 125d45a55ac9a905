"""What the behaviour tests see of the product: objects, groups in EC2, conditions and metrics."""
