from dataclasses import replace

from mmhen.report.methods import references_in
from mmhen.report.model import ModelFacts, describe_model, missing_from_model
from mmhen.structures.card import LabelCounts, TrainingRecord


def test_only_the_cited_works_are_listed():
    text = "He said so in 2017. It follows Kaplan and Meier (1958), and COCO (Lin et al., 2014; Welch, 1947)."
    assert [line[:8] for line in references_in(text)] == ["Kaplan, ", "Lin, T.-", "Welch, B"]


def test_scores_against_a_models_labels_are_not_called_accuracy():
    record = TrainingRecord(
        LabelCounts(61, 904, 0), LabelCounts(12, 190, 0), "none", "", 700, {"segm_AP": 0.769}
    )
    by_person = ModelFacts("MaskRCNN", "ResNet-50", 0.5, record)
    by_model = replace(by_person, training=replace(record, val=LabelCounts(12, 190, 150)))
    for facts in by_person, by_model:
        text = " ".join(describe_model(facts))
        assert all(figure in text for figure in ("61", "904", "700", "190", "0.77"))
        assert ("not measure its accuracy" in text) == ("150" in text) == (facts is by_model)
    assert missing_from_model(by_model) != missing_from_model(by_person)
