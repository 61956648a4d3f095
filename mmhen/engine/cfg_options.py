"""Changes to a config by dotted keys: reading their values, and refusing those that would do nothing."""

import ast
import copy
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine import Config, DictAction

from mmhen.engine.config import load_config
from mmhen.engine.config_checks import RUN_KEYS, SETTINGS
from mmhen.errors import BadValueError, InputError, Problem, option_name
from mmhen.progress import notice
from mmhen.structures import ModelCard

_MISSING = object()
# The data may move these, so that another value can end as the same one.
_LIMITS = {"max_per_img", "nms_pre", "top_k", "val_interval"}
# The model takes any key in its train_cfg and test_cfg, and reads only those that it knows.
_STAGE_KEYS = frozenset(
    """
    allowed_border box_sized_masks certainty_power class_agnostic debug iou_thr iou_threshold mask_rois
    mask_size mask_thr mask_thr_binary max_masks max_num max_per_img min_bbox_size neg_pos_ratio nms nms_pre
    pos_weight soft_mask_target split_thr top_k
    """.split()  # noqa: SIM905
)
_TEST_PIPELINE = "test_dataloader.dataset.pipeline"


def parse_value(text: str) -> Any:
    """As MMEngine's `DictAction` reads it. That knows no dicts, and would take the spaces out of a path."""
    parsed = Namespace()
    try:
        if text.lstrip("[( ").startswith("{"):
            return ast.literal_eval(text)
        DictAction([], "options")(ArgumentParser(), parsed, [f"value={text}"])
    except (AssertionError, ValueError, SyntaxError) as error:
        raise BadValueError(f'"{text}" cannot be read. Check its brackets and quotes.') from error
    value = parsed.options["value"]
    return text.strip("'\"") if isinstance(value, str) else value


def idle_options(
    path: Path, options: Mapping[str, Any], fit: Callable[[Config], Config]
) -> Iterator[Problem]:
    """A problem for each option that has no effect on the config that `fit` makes of the file."""
    if not options:
        return
    stated = load_config(path).to_dict()
    fitted = fit(load_config(path, options)).to_dict()
    for key, value in options.items():
        section = key.partition(".")[0]
        used = _value_at(fitted, key)
        if section not in SETTINGS:
            cause = "is not a setting. If it is a variable of the file, change the setting that uses it."
            yield _idle(key, cause)
        elif problem := _unread_stage_key(stated, key):
            yield problem
        elif section in RUN_KEYS or value in (used, _value_at(stated, key)) or _is_same_folder(value, used):
            continue
        elif key.rpartition(".")[2] in _LIMITS and used is not _MISSING:
            notice(
                f"{key} was changed from {value} to {used}, to suit the data set and the length of the run."
            )
        elif _is_replaced(path, options, key, fit, fitted):
            cause = (
                "has no effect. Either it is misspelt, or the data set or another option decides this "
                "setting."
            )
            yield _idle(key, f"{cause} Leave it out.")


def change_card(card: ModelCard, options: Mapping[str, Any]) -> ModelCard:
    """The card of a trained model, with the options that bear on its detections."""
    pipeline = copy.deepcopy(card.pipeline)
    # A card lacks the step that loads the labels. With a stand-in, the steps are numbered as in the config.
    resized = next((place + 1 for place, step in enumerate(pipeline) if step["type"] == "Resize"), 0)
    pipeline.insert(resized, {"type": "LoadBirds"})
    stated = {"model": copy.deepcopy(card.model), "test_dataloader": {"dataset": {"pipeline": pipeline}}}
    if problems := [problem for key in options if (problem := _idle_in_a_test(stated, key))]:
        raise InputError(*problems)
    config = Config(stated | {"score_threshold": card.threshold})
    try:
        config.merge_from_dict(dict(options))
    except (TypeError, LookupError) as error:
        cause = f"does not fit the model's config ({' '.join(str(error).split())})."
        raise InputError(cause, code="invalid_value", option="cfg_options") from error
    changed = config.to_dict()
    threshold = changed["score_threshold"]
    if not (isinstance(threshold, int | float) and 0 < threshold <= 1):
        cause = "score_threshold must be above 0 and at most 1."
        raise InputError(cause, code="invalid_value", option="cfg_options")
    steps = [step for step in _value_at(changed, _TEST_PIPELINE) if step.get("type") != "LoadBirds"]
    return replace(card, model=changed["model"], pipeline=steps, threshold=threshold)


def _idle_in_a_test(stated: Mapping[str, Any], key: str) -> Problem | None:
    if key.startswith("model.train_cfg") or not key.startswith(("model.", _TEST_PIPELINE, "score_threshold")):
        return _idle(
            key,
            f"has no effect in a test. You can change the model, {_TEST_PIPELINE} or score_threshold. To "
            f"test on other images, pass {option_name('data')}.",
        )
    return _unread_stage_key(stated, key)


def _unread_stage_key(stated: Mapping[str, Any], key: str) -> Problem | None:
    if not key.startswith(("model.train_cfg.", "model.test_cfg.")):
        return None
    parent, _, name = key.rpartition(".")
    if name == "score_thr":
        return _idle(
            key,
            "has no effect, because AP is always measured down to a fixed score. Set score_threshold "
            "instead.",
        )
    stage = _value_at(stated, parent)
    # A part with a type refuses an unknown key itself, when it is built.
    if isinstance(stage, dict) and (name in stage or name in _STAGE_KEYS or "type" in stage):
        return None
    if isinstance(stage, list):
        return None
    return _idle(key, "is not a setting of this model. Check its spelling, or state it in a config file.")


def _is_replaced(
    path: Path, options: Mapping[str, Any], key: str, fit: Callable[[Config], Config], fitted: dict[str, Any]
) -> bool:
    others = {other: value for other, value in options.items() if other != key}
    try:
        return bool(fit(load_config(path, others)).to_dict() == fitted)
    except InputError:
        return False


def _is_same_folder(stated: Any, used: Any) -> bool:
    return isinstance(stated, str) and Path(stated).resolve().as_posix() == used


def _value_at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        if isinstance(tree, list | tuple):
            tree = {str(place): item for place, item in enumerate(tree)}
        tree = tree.get(name, _MISSING) if isinstance(tree, dict) else _MISSING
    return tree


def _idle(key: str, cause: str) -> Problem:
    return Problem(cause, code="unknown_name", where=key, option="cfg_options")
