"""Pod specifications wherever they stand, so any kind of workload is understood."""

import math
import re
from collections.abc import Sequence

from ..assignments import record
from ..model import UNKNOWN, Image, Mount, Resource, Selector, SharedMemory, Unit, Variable
from ..shell.containers import DEFAULT_SHM, parse_bytes, parse_count
from ..shell.script import Shell
from ..shell.words import with_unknown_variables
from .yaml_nodes import Node

# Their operators mount memory at /dev/shm themselves: KubeRay's and KServe's. A PodTemplate only reserves capacity.
_KINDS_WITH_SHM = re.compile(
    r"Ray(?:Cluster|Job|Service)|(?:Cluster)?ServingRuntime|(?:LLM)?InferenceService|PodTemplate"
)
_KEYS_WITH_SHM = {"head_group_spec", "worker_group_specs", "predictor"}


def read_pod(path: str, pod: Node, document: Node, keys: Sequence[str]) -> list[Unit]:
    """`keys` lead from the document to the pod."""
    units: list[Unit] = []
    own = [_container(path, each, pod, units) for each in (*pod["initContainers"].items, *pod["containers"].items)]
    for unit in [each for each in own if each.resources] or own[-1:]:
        add_selectors(unit, pod)
    gets_shm = _KINDS_WITH_SHM.fullmatch(document["kind"].raw) or _KEYS_WITH_SHM.intersection(keys)
    for unit in own:
        # Outside a manifest it is a chart's value, to which the template may add.
        if unit.shm and unit.shm.default and (gets_shm or (keys and not document["kind"])):
            unit.shm = None
        # Ray starts a group of workers only for the tasks that ask for its GPU.
        if not document["kind"] or "worker_group_specs" in keys:
            unit.menu = "values"
    return units + own


def _container(path: str, container: Node, pod: Node, units: list[Unit]) -> Unit:
    unit = Unit(path, "kubernetes", container["name"].text, container.line)
    add_settings(unit, container)
    unit.privileged = bool(container["securityContext"]["privileged"].boolean)
    # One with no image is a patch, and what it patches may have the volume.
    unit.shm = SharedMemory(DEFAULT_SHM, unit.line, default=True) if container["image"] else None
    if pod["hostIPC"].boolean:
        unit.shm = SharedMemory(math.inf, pod["hostIPC"].line)
    volumes = {volume["name"].text: volume for volume in pod["volumes"].items}
    for mount in container["volumeMounts"].items:
        volume = volumes.get(mount["name"].text, mount)
        unit.mounts.append(Mount(volume["hostPath"]["path"].text, mount["mountPath"].text, mount.line))
        if mount["mountPath"].text.rstrip("/") == "/dev/shm":
            limit = volume["emptyDir"]["sizeLimit"]
            size = parse_bytes(limit.text, base=1000) if limit else math.inf
            unit.shm = None if size is None else SharedMemory(size, (limit or mount).line)
    words = [*container["command"].items, *container["args"].items]
    script = words[-1] if len(words) > 2 and re.fullmatch(r"-[a-z]*c", words[-2].text) else None
    shell = Shell(unit, units)
    if script:
        shell.run_nested(script.source(script.text))
    else:
        shell.run_words([word.text for word in words], [word.line for word in words])
    return unit


def image_in(holder: Node) -> Image | None:
    """Whole, or in the parts that charts and Kustomize give it."""
    if holder.entries.keys().isdisjoint(("image", "repository", "newName", "newTag", "imageName")):
        return None
    parts = holder["image"] if holder["image"].entries else holder
    tag_keys = [key for key in ("tag", "imageTag", "image_tag", "newTag") if key in parts.entries]
    names = [parts["newName"] or parts["imageName"] or parts["repository"]]
    if parts["image"].is_scalar:
        is_split = names[0].is_scalar and "/" not in parts["image"].raw
        names = [*names, parts["image"]] if is_split else [parts["image"]]
    elif not names[0] and tag_keys:
        names = [parts["name"] or parts["repo"]]
    if not names[-1].is_scalar:
        return None
    reference = "/".join(filter(None, [parts["registry"].text, *(each.text for each in names)]))
    tag = parts[tag_keys[0] if tag_keys else "version"]
    if ":" in reference.rpartition("/")[2] or not (tag_keys or (tag.raw and parts["repository"])):
        return Image(with_unknown_variables(reference), names[-1].line)
    # A chart's default tag is in another file.
    return Image(with_unknown_variables(f"{reference}:{tag.text or UNKNOWN}"), (tag or names[-1]).line)


def add_settings(unit: Unit, holder: Node) -> None:
    if image := image_in(holder):
        unit.images.append(image)
    if "env" not in holder.entries and "resources" not in holder.entries:
        return
    values: dict[str, str] = {}
    pairs = [(entry["name"].text, entry["value"]) for entry in holder["env"].items]
    for variable, value in [*pairs, *holder["env"].entries.items()]:
        if value.is_scalar:
            values[variable] = re.sub(r"\$\((\w+)\)", lambda match: values.get(match[1], UNKNOWN)[:1000], value.text)
            record(unit, Variable(variable, values[variable], value.line, runtime=True))
    requested = {**holder["resources"]["requests"].entries, **holder["resources"]["limits"].entries}
    counts = [Resource(name, parse_count(count.text), count.line) for name, count in requested.items() if "/" in name]
    unit.resources += [resource for resource in counts if resource.amount != 0]


def add_selectors(unit: Unit, pod: Node) -> None:
    if "nodeSelector" not in pod.entries and "affinity" not in pod.entries:
        return
    labels = pod["nodeSelector"].entries
    unit.selectors += [
        Selector(key, (with_unknown_variables(value.text),), value.line) for key, value in labels.items()
    ]
    terms = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].items
    # Any one term will do, so a key binds only if all of them have it.
    found: dict[str, list[Node]] = {}
    for term in terms:
        for expression in term["matchExpressions"].items:
            if expression["operator"].text == "In":
                found.setdefault(expression["key"].text, []).append(expression["values"])
    for key, lists in found.items():
        if len(lists) >= len(terms):
            values = tuple(value.text for each in lists for value in each.scalars)
            unit.selectors.append(Selector(key, values, lists[0].line))
