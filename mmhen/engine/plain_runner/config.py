"""A fitted config, in the form that MMDetection's own tools take."""

import copy

from mmengine import Config

from mmhen.engine.config import PLAIN_RUNNER_KEYS, inner_dataset, plain_runner_settings


def for_plain_runner(config: Config) -> Config:
    """A copy with the settings that `load_config` took out, unless the config has its own."""
    config = copy.deepcopy(config)
    plain = plain_runner_settings()
    for key in PLAIN_RUNNER_KEYS:
        config[key] = config.get(key) or plain[key]
    for name, hook in plain.default_hooks.items():
        config.default_hooks[name] = config.default_hooks.get(name) or hook
    # A config that began as one of MMDetection's now names our data set and hooks too.
    custom_imports = config.get("custom_imports") or {}
    imports = custom_imports.get("imports") or []
    imports = [imports] if isinstance(imports, str) else imports
    config.custom_imports = {**custom_imports, "imports": list(dict.fromkeys([*imports, "mmhen.engine"]))}
    name_loader_for_inferencer(config)
    return config


def name_loader_for_inferencer(config: Config) -> None:
    """`DetInferencer` looks for MMDetection's own loader in the test pipeline, by its name."""
    dataset = inner_dataset(config.test_dataloader)
    dataset.pipeline = [
        {"type": "LoadImageFromFile"} if step["type"] == "LoadImage" else step for step in dataset.pipeline
    ]
