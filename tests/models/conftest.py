import pytest
import torch
from mmengine.registry import init_default_scope

import mmhen.models  # noqa: F401


@pytest.fixture(autouse=True)
def seeded_in_mmdetections_scope():
    init_default_scope("mmdet")
    torch.manual_seed(0)
