"""`sg-operator doctor`"""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing

import click

from sg_operator.cli import options
from sg_operator.cli.files.findings import counted, printable
from sg_operator.cli.options import flag
from sg_operator.cli.remote.cluster_classes import cluster_classes
from sg_operator.ec2.caller import CallPolicy
from sg_operator.ec2.cloud import AwsSetupError, Cloud, Ec2, default_session
from sg_operator.ec2.dry_runs import Probe, read_probes, write_probes
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.kube.client import KubeClient, KubeError, load_configuration
from sg_operator.model.group_class import ClassPolicy
from sg_operator.model.live import Owner
from sg_operator.model.names import API_VERSION, GROUP, PLURAL
from sg_operator.model.permit import Permit

_CHECK_SETUP = "Check the credentials, the region and the network."
_NEEDS_A_GROUP = "a group of this cluster with a rule; apply one, and run this again"


@click.command()
@options.cluster_name_flag("The operator's --cluster-name.")
@flag("--default-vpc-id", type=options.vpc_id, help="The VPC in which to try a create.")
@click.option("--read-only", is_flag=True, help="Check only the permissions to read.")
@flag("--classes", is_flag=True, help="Check each class's account and region instead.")
def doctor(cluster_name: str, default_vpc_id: str | None, read_only: bool, classes: bool) -> None:
    """Check the credentials, the region, the CRDs and each IAM permission.

    Permissions are tried with DryRun, which changes nothing. It checks the identity that it runs
    with, so run it in the operator's pod. It exits with 1 if anything must be fixed.

    \b
    Example:
      kubectl -n sg-operator exec deploy/sg-operator -- sg-operator doctor --cluster-name prod
    """
    checkup = _Checkup(cluster_name, default_vpc_id, read_only)
    asyncio.run(checkup.run(classes))
    if checkup.failures:
        raise click.ClickException(f"{counted(checkup.failures, 'check')} failed.")


class _Checkup:
    def __init__(self, cluster_name: str, vpc_id: str | None, read_only: bool) -> None:
        self._cluster_name = cluster_name
        self._vpc_id = vpc_id
        self._read_only = read_only
        self.failures = 0

    async def run(self, classes: bool) -> None:
        policies: dict[str, ClassPolicy] = {}
        try:
            async with aclosing(KubeClient(await load_configuration())) as client:
                await self._check_crd(client, PLURAL)
            if classes:
                policies = await cluster_classes()
        except KubeError as error:
            self._fail("Kubernetes", str(error))
        try:
            cloud = Cloud(default_session(), CallPolicy())
        except AwsSetupError as error:
            self._fail("AWS", str(error))
            return
        if not policies:
            await self._check_aws(cloud.ec2(), self._vpc_id)
        for name, policy in policies.items():
            click.echo(f"\nClass {name}")
            if policy.invalid:
                self._fail("spec", policy.invalid)
            ec2 = cloud.of_class(policy)
            default = self._vpc_id if ec2 is cloud.ec2() else None
            await self._check_aws(ec2, Permit(policy).default_vpc_id or default)

    async def _check_crd(self, client: KubeClient, plural: str) -> None:
        if await client.serves(f"/apis/{API_VERSION}", plural):
            _say("ok", "green", "CRD", f"{plural}.{GROUP}")
        else:
            self._fail("CRD", f"{plural}.{GROUP} is missing: install the chart, or apply crds/")

    async def _check_aws(self, ec2: Ec2, vpc_id: str | None) -> None:
        _say("ok", "green", "region", ec2.region)
        try:
            _say("ok", "green", "credentials", f"account {await ec2.account()}")
        except AwsError as error:
            self._fail(
                "credentials",
                error.problem().message
                if error.fault is Fault.DENIED
                else f"{error} {_CHECK_SETUP}",
            )
            return
        if await self._try(ec2, read_probes()) and not self._read_only:
            try:
                await self._try(ec2, await self._write_probes(ec2, vpc_id))
            except AwsError as error:
                self._fail("EC2", str(error))

    async def _write_probes(self, ec2: Ec2, vpc_id: str | None) -> Iterable[Probe]:
        groups = await ec2.read.groups_of_cluster(self._cluster_name)
        group = max(groups, key=lambda each: each.has_rules, default=None)
        rules = await ec2.find.rules(group.id) if group else []
        vpc_id = vpc_id or (group.vpc_id if group else await ec2.read.default_vpc_id())
        owner = Owner(self._cluster_name, "sg-operator", "doctor")
        return write_probes(owner, vpc_id, group, rules[0] if rules else None)

    async def _try(self, ec2: Ec2, probes: Iterable[Probe]) -> bool:
        before = self.failures
        for action, parameters in probes:
            subject = f"ec2:{action}"
            if parameters is None:
                need = "--default-vpc-id" if action == "CreateSecurityGroup" else _NEEDS_A_GROUP
                _say("skip", "yellow", subject, f"not checked: it needs {need}")
            elif (refusal := await ec2.dry_run.refusal(action, parameters)) is None:
                _say("ok", "green", subject, "allowed")
            elif refusal.fault is Fault.DENIED:
                policy = f"sg-operator iam-policy --cluster-name {self._cluster_name}"
                self._fail(subject, f"denied: attach the policy that `{policy}` prints")
            else:
                self._fail(subject, str(refusal))
        return self.failures == before

    def _fail(self, subject: str, text: str) -> None:
        self.failures += 1
        _say("FAIL", "red", subject, text)


def _say(verdict: str, colour: str, subject: str, text: str) -> None:
    click.echo(f"{click.style(verdict.ljust(4), fg=colour)}  {subject}: {printable(text)}")
