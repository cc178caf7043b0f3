"""Sequences on a cluster that checks users: ordinary ones, signed by a super user and by Ann."""

from dataclasses import replace

from cast import Cast, named
from generate import generate as generate_unsigned
from operation import ADMIN, HELD, PASSWORD, PAUSE, Json, Operation, Sequence

_ANN = named("ann")
_ACTIONS = ("Pub", "Sub", "Get", "Create", "Update", "Delete", "List")
_ADMINISTERS = ("UPDATE_AND_", "DELETE_", "AUTH_", "Telemetry")


def _entry(cast: Cast, resource: str) -> Json:
    some = cast.sample(_ACTIONS, cast.randint(1, 4))
    entry = {"resource": resource, "actions": cast.one(["All"], ["Pub", "Sub"], some, some)}
    entry["decision"] = cast.one("Allow", "Allow", "Allow", "Deny")
    addresses = cast.one(["127.0.0.1"], ["127.0.0.0/8"], ["192.0.2.0/24"])
    return entry | cast.usually({}, {"sourceIps": addresses})


def _grant(cast: Cast, request: str) -> Operation:
    """Entries of every precedence, so that several match one request."""
    resources = [f"Topic:{named(topic)}" for topic in sorted({*cast.topics})]
    resources += [f"Group:{named(group)}" for group in cast.groups]
    resources += [f"{kind}:{name}*" for kind in ("Topic", "Group") for name in ("", named(""))]
    resources += ["Topic:%DLQ%*", "Cluster:DefaultCluster", "*"]
    policies = [
        {"policyType": kind, "entries": [_entry(cast, it) for it in cast.sample(resources, count)]}
        for kind, count in (("Custom", cast.randint(2, 8)), ("Default", cast.randint(1, 3)))
    ]
    subject = {"subject": f"User:{_ANN}"}
    body = subject | {"policies": cast.one(policies, policies[:1])}
    return Operation(request, subject, body, user=ADMIN)


def _signer(cast: Cast, operation: Operation) -> str:
    if operation.name == PAUSE:
        return ""
    if cast.chance(1):
        return cast.one("", named("nobody"))
    is_rare = operation.name.startswith(_ADMINISTERS) or HELD in operation.notes
    return _ANN if cast.chance(10 if is_rare else 60) else ADMIN


def generate(seed: int) -> Sequence:
    cast, unsigned = Cast(seed), generate_unsigned(seed)
    set_up = len(cast.topics) + len(cast.groups)
    user = {"password": PASSWORD, "userType": "Normal"}
    operations = [replace(it, user=ADMIN) for it in unsigned.operations[:set_up]]
    operations += [Operation("AUTH_CREATE_USER", {"username": _ANN}, user, user=ADMIN)]
    operations += [_grant(cast, "AUTH_CREATE_ACL")]
    for operation in unsigned.operations[set_up:]:
        if operation.name != "DELETE_TOPIC_IN_NAMESRV" and cast.chance(3):
            operations.append(_grant(cast, "AUTH_UPDATE_ACL"))
        operations.append(replace(operation, user=_signer(cast, operation)))
    return replace(unsigned, operations=tuple(operations))
