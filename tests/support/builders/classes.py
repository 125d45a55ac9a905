"""SecurityGroupClass objects, and the accounts that they lead to."""

PAYMENTS, SEARCH = "222233334444", "555566667777"


def role(account, **more):
    return {"assumeRole": {"roleARN": f"arn:aws:iam::{account}:role/sg-operator", **more}}


def class_manifest(name, spec):
    kind = {"apiVersion": "ec2.sg-operator.dev/v1alpha1", "kind": "SecurityGroupClass"}
    return kind | {"metadata": {"name": name}, "spec": spec}
