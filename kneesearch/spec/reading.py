"""Reading YAML as people write it, within limits."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 50_000


class Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, keeps dates and `70:10:20` as text, and refuses a key given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1}: '{key.value}' is given twice")
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 would read 010 as octal and 70:10:20 in base 60."""
        return node.value if re.search(r":|^0\d", node.value) else self.construct_yaml_int(node)


Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)
Loader.add_constructor("tag:yaml.org,2002:int", Loader.construct_integer)
Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def check_size(text: str | bytes) -> None:
    """Count what the document would unfold to, aliases included, before building any of it."""
    if len(text) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes for a spec")
    values = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # An alias to a collection that is still open never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise ValueError(f"holds more than the limit of {MAX_VALUES:,} values")


def parse(text: str | bytes) -> Any:
    try:
        check_size(text)
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}not valid YAML ({error.problem}). Check its indentation.") from None
    except yaml.YAMLError:
        raise ValueError("not readable as text. Save it as UTF-8.") from None
