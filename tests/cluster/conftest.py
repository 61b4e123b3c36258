import json

import pytest
from testbed import moto_server

from kneesearch.cluster.aws import IMAGE


@pytest.fixture(scope="package")
def aws(tmp_path_factory):
    """A moto server that offers an older and a newer image with NVIDIA's driver."""
    common = {"state": "available", "public": True, "owner_id": "898082745236", "owner_alias": "amazon"}
    common |= {"root_device_name": "/dev/sda1", "root_device_type": "ebs", "architecture": "x86_64"}
    images = [
        common | {"ami_id": f"ami-0000{year}", "name": f"{IMAGE} {year}0101", "creation_date": f"{year}-01-01"}
        for year in (2026, 2025)
    ]
    (path := tmp_path_factory.mktemp("moto") / "images.json").write_text(json.dumps(images))
    with moto_server(MOTO_AMIS_PATH=str(path)):
        yield
